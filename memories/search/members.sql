SELECT coalesce(string_agg(packed, ''::bytea), ''),
       coalesce(string_agg(terms, ''::bytea), ''),
       coalesce(array_agg(length(terms)), '{{}}')
FROM remem_entry AS entry
WHERE seq = ANY (%(seqs)s::bigint[]) AND {passes}
