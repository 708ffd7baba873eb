"""Django's PostgreSQL backend, made quick to notice that the database is away."""
