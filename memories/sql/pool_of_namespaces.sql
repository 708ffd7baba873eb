SELECT
    (SELECT string_agg(packed, ''::bytea)
     FROM remem_entry
     WHERE namespace = ANY (%(ids)s::int[]) AND current AND seq <> ALL (%(lapsed)s::bigint[])),
    (SELECT string_agg(int8send(seq) || float4send((embedding <#> %(vector)s::halfvec)::real), ''::bytea)
     FROM remem_passage
     WHERE namespace = ANY (%(ids)s::int[]) AND model = %(model)s
       AND %(vector)s::halfvec IS NOT NULL)
