-- The model and the size are written out, so that the plan can match the partial index.
SELECT seq, embedding::halfvec({size}) <#> %(vector)s::halfvec({size}) AS distance
FROM remem_passage AS passage
WHERE model = {model} AND in_hnsw AND namespace = ANY (%(ids)s::int[]) AND {passes}
ORDER BY distance
LIMIT %(count)s
