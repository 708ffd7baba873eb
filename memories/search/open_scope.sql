SELECT
    scope.*,
    expired.seqs AS lapsed,
    EXISTS (SELECT FROM remem_model WHERE id = %(model)s AND filling) AS filling,
    EXISTS (SELECT FROM remem_question WHERE namespace = ANY (%(names)s::text[])) AS has_questions,
    CASE WHEN scope.is_small AND %(with_entries)s THEN (
        SELECT coalesce(string_agg(packed, ''::bytea), '')
        FROM remem_entry
        WHERE namespace = ANY (scope.ids) AND current AND seq NOT IN (SELECT unnest(expired.seqs))
    ) END AS packed,
    -- The index is shared. Finding one's own in it takes longer the smaller one's part of it is.
    CASE WHEN NOT scope.is_small AND EXISTS (
        SELECT FROM unnest(scope.ids) AS own (id) WHERE (
            SELECT in_hnsw FROM remem_passage WHERE namespace = own.id AND model = %(model)s
            ORDER BY in_hnsw DESC LIMIT 1
        )
    ) THEN scope.size * scope.size > %(scan_as_fast)s * (
        SELECT coalesce(sum(greatest(entries, terms / %(terms_per_passage)s)), 0) FROM remem_namespace
        WHERE NOT (block_starts = ARRAY[0]::bigint[])
    ) ELSE false END AS has_hnsw,
    lists.*,
    profile.*
FROM (
    SELECT coalesce(array_agg(id), '{{}}') AS ids,
           coalesce(sum(entries), 0)::bigint AS entries,
           coalesce(sum(terms), 0)::bigint AS terms,
           greatest(sum(entries), sum(terms) / %(terms_per_passage)s, 0) AS size,
           greatest(sum(entries), sum(terms) / %(terms_per_passage)s, 0) <= %(small)s AS is_small
    FROM remem_namespace
    WHERE name = ANY (%(names)s::text[])
) AS scope
CROSS JOIN (
    SELECT coalesce(array_agg(lapsed.seq), '{{}}') AS seqs
    FROM unnest(%(names)s::text[]) AS own (name),
    LATERAL (
        SELECT seq FROM remem_memory WHERE namespace = own.name AND {lapsed}
        ORDER BY expires_at
    ) AS lapsed
) AS expired
CROSS JOIN LATERAL ({postings}) AS lists
LEFT JOIN ({profile}) AS profile ON true
