SELECT
    ARRAY(
        SELECT entry.seq
        FROM remem_entry AS leader,
        LATERAL (
            -- Compared as rows, so that no plan walks the primary key through every other thread.
            (SELECT seq, current FROM remem_entry
             WHERE (namespace, thread, seq) < (leader.namespace, leader.thread, leader.seq)
               AND (namespace, thread) >= (leader.namespace, leader.thread)
             ORDER BY namespace DESC, thread DESC, seq DESC LIMIT 2)
            UNION ALL
            (SELECT seq, current FROM remem_entry
             WHERE (namespace, thread, seq) > (leader.namespace, leader.thread, leader.seq)
               AND (namespace, thread) <= (leader.namespace, leader.thread)
             ORDER BY namespace, thread, seq LIMIT 2)
        ) AS entry
        WHERE leader.seq = ANY (%(leaders)s::bigint[]) AND {passes}
        UNION ALL
        SELECT seq FROM remem_entry AS entry
        WHERE seq = ANY (%(also)s::bigint[] || ARRAY(
            SELECT dated.seq
            FROM unnest(%(starts)s::float8[], %(ends)s::float8[]) AS period (starts, ends),
            LATERAL (
                SELECT seq FROM remem_memory
                WHERE namespace = ANY (%(names)s::text[])
                  AND created_at BETWEEN to_timestamp(starts) AND to_timestamp(ends)
                ORDER BY namespace, created_at
                LIMIT %(dated)s
            ) AS dated
            LIMIT %(dated)s
        )) AND namespace + 0 = ANY (%(ids)s::int[]) AND {passes}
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
