-- All large namespaces share the index. Finding one's own passages in it takes longer the smaller
-- one's part of it is, so below some share a scan is faster.
SELECT EXISTS (
    SELECT FROM unnest(%(ids)s::int[]) AS own (id) WHERE (
        SELECT in_hnsw FROM remem_passage WHERE namespace = own.id AND model = %(model)s
        ORDER BY in_hnsw DESC LIMIT 1
    )
) AND %(most_indexed)s > (
    SELECT coalesce(sum(greatest(entries, terms / %(terms_per_passage)s)), 0) FROM remem_namespace
    WHERE NOT (block_starts = ARRAY[0]::bigint[])
)
