SELECT coalesce(string_agg(int8send(seq), ''::bytea), '')
FROM (
    SELECT dated.seq
    FROM unnest(%(starts)s::float8[], %(ends)s::float8[]) AS period (starts, ends),
    LATERAL (
        SELECT seq FROM remem_memory
        WHERE namespace = ANY (%(names)s::text[])
          AND created_at BETWEEN to_timestamp(starts) AND to_timestamp(ends)
        ORDER BY namespace, created_at
        LIMIT %(most)s
    ) AS dated
    LIMIT %(most)s
) AS found
