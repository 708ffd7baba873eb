"""The block of text that an agent puts into its prompt, and the record of what it was given."""
