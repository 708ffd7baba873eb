-- A namespace's stamp, the memories that have changed since it had an earlier one, and their
-- columns. There is no row if the log no longer reaches back to that stamp.
SELECT (SELECT stamp FROM remem_namespace WHERE id = %(namespace)s), changed.seqs, columns.*
FROM (
    SELECT number FROM remem_change_log
    WHERE namespace_id = %(namespace)s AND stamp = %(stamp)s
    ORDER BY number DESC LIMIT 1
) AS known,
LATERAL (
    SELECT coalesce(array_agg(DISTINCT seq), '{{}}') AS seqs
    FROM remem_change_log, unnest(seqs) AS seq
    WHERE namespace_id = %(namespace)s AND number > known.number
) AS changed,
LATERAL ({columns}) AS columns
WHERE cardinality(changed.seqs) <= %(most)s
