SELECT
    ARRAY(
        SELECT entry.seq
        FROM remem_entry AS leader,
        LATERAL (
            -- Compared as rows, so that no plan walks the primary key through every other thread.
            (SELECT seq FROM remem_entry
             WHERE (namespace, thread, seq) < (leader.namespace, leader.thread, leader.seq)
               AND (namespace, thread) >= (leader.namespace, leader.thread)
             ORDER BY namespace DESC, thread DESC, seq DESC LIMIT 2)
            UNION ALL
            (SELECT seq FROM remem_entry
             WHERE (namespace, thread, seq) > (leader.namespace, leader.thread, leader.seq)
               AND (namespace, thread) <= (leader.namespace, leader.thread)
             ORDER BY namespace, thread, seq LIMIT 2)
        ) AS entry
        WHERE leader.seq = ANY (%(leaders)s::bigint[])
    ),
    ARRAY(
        SELECT drawn.seq
        FROM unnest(%(ids)s::int[]) AS space (id),
        LATERAL (
            SELECT seq FROM remem_entry AS entry
            WHERE namespace = space.id AND {passes}
            ORDER BY hashint8(seq) LIMIT %(sample)s
        ) AS drawn
        ORDER BY hashint8(drawn.seq) LIMIT %(sample)s
    )
