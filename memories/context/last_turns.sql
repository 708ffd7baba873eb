SELECT turn.id
FROM unnest(%(names)s::text[]) AS space (name),
LATERAL (
    SELECT id FROM remem_memory
    -- With a plain equality, the index by `seq` would give this order too, through every thread.
    WHERE namespace = space.name AND thread_id = ANY (ARRAY[%(thread)s::text])
      AND state <> 'archived' AND NOT {lapsed}
    ORDER BY thread_id DESC, seq DESC
    LIMIT %(count)s
) AS turn
