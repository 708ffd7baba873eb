SELECT middle.seq, turn.*
FROM remem_memory AS middle,
LATERAL (
    -- With a plain equality, the index by `seq` would give this order too, through every thread.
    (SELECT {columns} FROM remem_memory
     WHERE namespace = middle.namespace AND thread_id = ANY (ARRAY[middle.thread_id])
       AND seq < middle.seq AND NOT silent AND {true}
     ORDER BY thread_id DESC, seq DESC LIMIT %(before)s)
    UNION ALL
    (SELECT {columns} FROM remem_memory
     WHERE namespace = middle.namespace AND thread_id = ANY (ARRAY[middle.thread_id])
       AND seq > middle.seq AND NOT silent AND {true}
     ORDER BY thread_id, seq LIMIT %(after)s)
) AS turn
WHERE middle.seq = ANY (%(seqs)s::bigint[]) AND middle.thread_id <> ''
