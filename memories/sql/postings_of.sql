SELECT term, string_agg(int8send((seq << 24) + (frequency::int << 16) + length), ''::bytea)
FROM remem_posting
WHERE seq = ANY (%(seqs)s::bigint[]) AND term = ANY (%(terms)s::bigint[])
GROUP BY term
