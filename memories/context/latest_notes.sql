SELECT found.*
FROM unnest(%(names)s::text[]) AS space (name),
LATERAL (
    SELECT {columns} FROM {memories} AS memory
    WHERE namespace = space.name AND {which}
    ORDER BY created_at DESC, seq DESC
    LIMIT %(count)s
) AS found
ORDER BY namespace IS DISTINCT FROM %(scope)s::text, created_at DESC, seq DESC
LIMIT %(count)s
