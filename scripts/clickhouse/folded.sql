-- One event's stacks across all hosts, as `pmcprof report --format folded` writes them.
--
--   echo cycles > event.txt
--   clickhouse-client --query "$(cat folded.sql)" \
--       --external --file event.txt --name chosen --structure 'event String'
--
-- The export has escaped control characters already, which leaves the separator.
SELECT concat(frames, ' ', toString(sum(weight)))
FROM profiles
WHERE event IN chosen
GROUP BY
    arrayStringConcat(
        arrayMap(name -> if(name = '', '[unnamed]', replaceAll(name, ';', '\\x3b')),
                 arrayPushFront(stack, thread)),
        ';') AS frames
ORDER BY frames
FORMAT TabSeparatedRaw
