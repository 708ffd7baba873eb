"""The Backoffice pages for memories. `remem.backoffice` puts them on the admin site."""
