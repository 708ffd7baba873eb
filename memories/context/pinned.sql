SELECT {columns} FROM remem_memory
WHERE namespace = ANY (%(names)s::text[]) AND pinned AND state = 'live' AND NOT silent
ORDER BY created_at DESC, seq DESC
LIMIT %(count)s
