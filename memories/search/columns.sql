-- Each list comes as one packed value, so that Python does no work for each row.
SELECT entries.*, passages.*
FROM (
    SELECT string_agg(
               packed || int4send(length(terms)) || int4send(hashint8(seq)) || boolsend(current), ''
           ) AS records,
           string_agg(terms, '') AS terms
    FROM remem_entry
    WHERE {which}
) AS entries, (
    SELECT string_agg(int8send(seq) || int4send(number), '') AS heads,
           string_agg(halfvec_send(embedding), '') AS vectors
    FROM remem_passage
    -- Adding 0 keeps any plan from looking for the model along a whole index.
    WHERE {which} AND model + 0 = %(model)s
) AS passages
