INSERT INTO remem_namespace (name)
SELECT unnest(%(names)s::text[])
ON CONFLICT (name) DO UPDATE SET entries = remem_namespace.entries
RETURNING name, id
