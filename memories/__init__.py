"""The domain: what a memory is, and everything that can be done to one."""
