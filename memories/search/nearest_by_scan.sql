SELECT seq, min(distance) AS distance
FROM (
    SELECT seq, embedding <#> %(vector)s::halfvec AS distance
    FROM remem_passage AS passage
    WHERE namespace = ANY (%(ids)s::int[]) AND model = %(model)s {rows} AND {passes}
    -- In this order, so that no plan looks for the model along the whole primary key.
    ORDER BY namespace
) AS passages
GROUP BY seq
ORDER BY distance
LIMIT %(count)s
