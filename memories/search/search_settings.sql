-- Namespaces differ too much in size for the planner's averages. Each search statement is written
-- for one index, and these settings hold it to that until the transaction ends.
SELECT set_config('enable_seqscan', 'off', true)
    || set_config('enable_sort', 'off', true)
    || set_config('enable_incremental_sort', 'off', true)
    || set_config('jit', 'off', true)
    || set_config('max_parallel_workers_per_gather', '0', true)
    || set_config('hnsw.ef_search', %(breadth)s, true)
    || set_config('hnsw.iterative_scan', 'relaxed_order', true)
