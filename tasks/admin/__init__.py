"""The Backoffice pages for tasks and their runs."""
