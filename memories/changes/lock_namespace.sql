-- The upsert alone would do, but it draws an id even when it inserts nothing, and they'd run out.
WITH found AS (
    UPDATE remem_namespace
    SET stamp = random() * 2 ^ 52, user_id = coalesce(user_id, %(user_id)s)
    WHERE name = %(name)s
    RETURNING id
), made AS (
    INSERT INTO remem_namespace (name, user_id, stamp)
    SELECT %(name)s, %(user_id)s, random() * 2 ^ 52 WHERE NOT EXISTS (SELECT FROM found)
    ON CONFLICT (name) DO UPDATE SET stamp = excluded.stamp
    RETURNING id
)
SELECT id FROM (SELECT id FROM found UNION ALL SELECT id FROM made) AS locked
-- A change reads by key alone. Without this, a plan kept from when a table was small would go on
-- scanning it while a bulk load makes it large.
WHERE set_config('enable_seqscan', 'off', true) || set_config('jit', 'off', true) IS NOT NULL
