from django.db import models

from memories.models.memory import Memory


class Section(models.Model):
    """The part of a Markdown file that a memory was made from, as the last import found it.

    An import compares the file with this and not with the memory, which someone may have edited.
    """

    memory = models.OneToOneField(Memory, models.CASCADE, primary_key=True)
    namespace = models.TextField(db_collation="C")
    # The file's path.
    origin = models.TextField(db_collation="C")
    # Hashes of its headings, and of all that it says.
    name = models.TextField()
    digest = models.TextField()
    # A hash of the note's tags and properties, and then a short one of each one's name.
    labels = models.TextField()
    # An import archived the memory, so another may bring it back.
    removed = models.BooleanField(default=False)

    class Meta:
        db_table = "remem_section"
        default_permissions = ()
        indexes = (models.Index(fields=["namespace", "origin"], name="section_by_origin"),)

    def __str__(self) -> str:
        return str(self.memory_id)
