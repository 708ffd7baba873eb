"""The admin site: its sections, its navigation and its dashboard."""
