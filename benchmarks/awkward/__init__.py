"""Whether awkward text costs more time or memory than its size explains."""
