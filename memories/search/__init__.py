"""The read path: from a query to ranked memories, and what being found does to them."""
