"""Renames a model. Its table keeps its name, by which backups of every release leave it out."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = (("memories", "0024_distilling"),)

    operations = (migrations.RenameModel("Census", "DashboardStats"),)
