from django.db import models


class SigningKey(models.Model):
    """The one `SECRET_KEY` of all the nodes that share a database and were given none.

    A worker drops a queued task that was signed with another key, and a web node a login.
    """

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    secret = models.TextField()

    class Meta:
        default_permissions = ()
