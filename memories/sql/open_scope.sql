SELECT
    coalesce(array_agg(id), '{}'),
    coalesce(sum(entries), 0)::bigint,
    coalesce(sum(terms), 0)::bigint,
    EXISTS (SELECT FROM remem_model WHERE id = %(model)s AND filling),
    coalesce(bool_or((
        SELECT in_hnsw FROM remem_passage
        WHERE namespace = remem_namespace.id AND model = %(model)s
        ORDER BY in_hnsw DESC LIMIT 1
    )), false),
    ARRAY(
        SELECT seq FROM remem_memory
        WHERE state = 'live' AND NOT pinned AND expires_at <= %(now)s
          AND access_count < %(fetches)s AND namespace || '' = ANY (%(names)s::text[])
    ),
    -- Namespaces differ too much in size for the planner's averages. Each search statement is
    -- written for one index, and these settings hold it to that until the transaction ends.
    set_config('enable_seqscan', 'off', true)
        || set_config('enable_sort', 'off', true)
        || set_config('plan_cache_mode', 'force_generic_plan', true)
        || set_config('jit', 'off', true)
        || set_config('max_parallel_workers_per_gather', '0', true)
        || set_config('hnsw.ef_search', %(breadth)s, true)
        || set_config('hnsw.iterative_scan', 'relaxed_order', true)
FROM remem_namespace
WHERE name = ANY (%(names)s::text[])
