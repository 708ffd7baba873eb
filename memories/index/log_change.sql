WITH logged AS (
    INSERT INTO remem_change_log (namespace_id, number, stamp, seqs)
    SELECT id,
           (SELECT coalesce(max(number), 0) + 1 FROM remem_change_log WHERE namespace_id = space.id),
           stamp,
           %(seqs)s::bigint[]
    FROM remem_namespace AS space
    WHERE id = %(namespace)s
    RETURNING number
)
DELETE FROM remem_change_log
WHERE namespace_id = %(namespace)s AND number = (SELECT number FROM logged) - %(kept)s
