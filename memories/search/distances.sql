SELECT string_agg(
    int8send(seq) || int4send(number) || float4send((embedding <#> %(vector)s::halfvec)::real), ''::bytea
)
FROM (SELECT seq, number, embedding FROM remem_passage WHERE {which}) AS passage
