"""Made-up memories: those of an assistant to the team behind a bicycle rental app."""
