WITH added AS (
    INSERT INTO remem_entry
    SELECT * FROM json_populate_recordset(NULL::remem_entry, %(rows)s::text::json)
    RETURNING seq, namespace, current, length
), queued AS (
    INSERT INTO remem_discovery (seq, queued_at)
    SELECT seq, %(now)s FROM added WHERE current
    ON CONFLICT (seq) DO NOTHING
)
UPDATE remem_namespace
SET (entries, terms) = (
    SELECT entries + count(*), terms + sum(length) FROM added WHERE namespace = id
)
WHERE id = ANY (ARRAY(SELECT DISTINCT namespace FROM added))
