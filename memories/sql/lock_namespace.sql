-- The upsert alone would do, but it draws an id even when it inserts nothing, and they'd run out.
WITH found AS (
    SELECT id FROM remem_namespace WHERE name = %(name)s FOR NO KEY UPDATE
), made AS (
    INSERT INTO remem_namespace (name)
    SELECT %(name)s WHERE NOT EXISTS (SELECT FROM found)
    ON CONFLICT (name) DO UPDATE SET entries = remem_namespace.entries
    RETURNING id
)
SELECT id FROM found UNION ALL SELECT id FROM made
