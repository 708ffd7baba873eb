SELECT listed.*, loose.*
FROM (
    SELECT coalesce(array_agg(id) FILTER (WHERE listed_through > 0), '{}') AS ids,
           sum(loose_terms) > %(most_loose)s AS many_loose,
           least(greatest(sum(entries) / 4, %(most)s::int), 3 * %(most)s::int) AS most
    FROM remem_namespace WHERE id = ANY (%(ids)s::int[])
) AS spaces,
LATERAL (
    SELECT string_agg(packed, ''::bytea ORDER BY place) AS listed,
           coalesce(array_agg(coalesce(length(packed), 0) / 8 ORDER BY place), '{}') AS counts,
           coalesce(array_agg(holders ORDER BY place), '{}') AS holders
    FROM (
        SELECT place, holders,
               CASE WHEN holders > 0 AND (%(whole)s OR sum(holders) OVER (ORDER BY holders, place) <= spaces.most)
               THEN (
                   SELECT string_agg(postings, ''::bytea) FROM remem_posting_list
                   WHERE namespace = ANY (spaces.ids) AND term = wanted.term
               ) END AS packed
        FROM unnest(%(terms)s::bigint[]) WITH ORDINALITY AS wanted (term, place),
        LATERAL (
            SELECT coalesce(sum(length(postings)), 0) / 8 AS holders FROM remem_posting_list
            WHERE namespace = ANY (spaces.ids) AND term = wanted.term
        ) AS counted
        OFFSET 0
    ) AS lists
) AS listed,
LATERAL (
    SELECT string_agg(int8send(seq) || int4send(length) || int4send(length(entry.terms)), ''::bytea)
               AS loose_heads,
           string_agg(entry.terms, ''::bytea) AS loose_terms
    FROM remem_namespace AS space,
    LATERAL (
        SELECT seq, length, terms FROM remem_entry
        -- Compared as rows, so that no plan walks the primary key through every other namespace.
        WHERE (namespace, seq) > (space.id, space.listed_through) AND namespace <= space.id
        ORDER BY namespace, seq
    ) AS entry
    WHERE space.id = ANY (%(ids)s::int[]) AND %(terms)s::bigint[] <> '{}'
      -- Over many namespaces, only the entries that have a term are worth sending.
      AND (NOT spaces.many_loose OR EXISTS (
          SELECT FROM unnest(%(needles)s::bytea[]) AS needle WHERE position(needle IN entry.terms) > 0
          OFFSET 0
      ))
) AS loose
