"""PostgreSQL: the embedded server, and the settings for reaching it or one's own."""
