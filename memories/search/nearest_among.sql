SELECT seq
FROM remem_passage AS passage
-- Adding 0 keeps the plan on the index by `seq`.
WHERE seq = ANY (%(seqs)s::bigint[]) AND model + 0 = %(model)s AND {passes}
ORDER BY embedding <#> %(vector)s::halfvec
LIMIT %(count)s
