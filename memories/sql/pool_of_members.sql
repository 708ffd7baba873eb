SELECT
    (SELECT string_agg(packed, ''::bytea) FROM remem_entry WHERE seq = ANY (%(seqs)s::bigint[])),
    (SELECT string_agg(int8send(seq) || float4send((embedding <#> %(vector)s::halfvec)::real), ''::bytea)
     FROM remem_passage
     WHERE seq = ANY (%(seqs)s::bigint[]) AND model + 0 = %(model)s
       AND %(vector)s::halfvec IS NOT NULL)
