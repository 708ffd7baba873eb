SELECT coalesce(string_agg(found.packed, ''::bytea), ''),
       coalesce(max(space.id) FILTER (WHERE space.name = %(scope)s::text), -1)
FROM remem_namespace AS space,
LATERAL (
    SELECT packed FROM remem_entry AS entry
    -- With a plain equality, the primary key would give this order too, through every namespace.
    WHERE namespace = ANY (ARRAY[space.id]) AND standing AND {passes}
    ORDER BY namespace DESC, seq DESC
    LIMIT %(count)s
) AS found
WHERE space.name = ANY (%(names)s::text[])
