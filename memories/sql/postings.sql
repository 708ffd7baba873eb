SELECT wanted.term, string_agg(list.packed, ''::bytea), sum(list.holders)
FROM unnest(%(terms)s::bigint[]) AS wanted (term),
     unnest(%(ids)s::int[]) AS space (id),
LATERAL (
    SELECT string_agg(int8send((seq << 24) + (frequency::int << 16) + length), ''::bytea) AS packed,
           -- A list that is cut short reaches only part of the way through the shuffle, which
           -- tells how long the whole is.
           CASE WHEN count(*) = %(most)s::int
                THEN count(*) * 4294967296.0::float8 / (max(lot) + 2147483649.0::float8) + 1
                ELSE count(*) END AS holders
    FROM (
        SELECT seq, frequency, length, hashint8(seq) AS lot
        FROM remem_posting
        WHERE namespace = space.id AND term = wanted.term
        ORDER BY lot
        LIMIT %(most)s::int
    ) AS postings
) AS list
GROUP BY wanted.term
