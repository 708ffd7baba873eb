"""`remem serve`: one supervisor, and the children that it keeps alive."""
