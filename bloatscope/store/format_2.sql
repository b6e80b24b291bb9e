-- Format 2 keeps how each run was loaded and analysed. Older runs have no `analysed_with`, so the next use analyses
-- them again, which fills in the columns that are left null here.

ALTER TABLE stored_runs ADD COLUMN content VARCHAR;  -- changes with the run or its options, and not with its analysis
ALTER TABLE stored_runs ADD COLUMN origins VARCHAR[];  -- every file that it was read from
ALTER TABLE stored_runs ADD COLUMN options VARCHAR;  -- JSON, without the tools, which are among its blocks
ALTER TABLE stored_runs ADD COLUMN offered BIGINT[];  -- the keys by which its other pieces find it
ALTER TABLE stored_runs ADD COLUMN sought BIGINT[];
ALTER TABLE stored_runs ADD COLUMN analysed_with VARCHAR;  -- names the detectors and the settings; null if it is due
ALTER TABLE stored_runs ADD COLUMN language_pass BOOLEAN;  -- false after a quick load
ALTER TABLE stored_runs ADD COLUMN shortfalls VARCHAR[];  -- what its analysis left out, in sentences
ALTER TABLE stored_runs ADD COLUMN harms VARCHAR[];  -- one for each of `finding_kinds`
ALTER TABLE stored_runs ADD COLUMN instructions BIGINT[];  -- min-hashes of its first system prompt
ALTER TABLE stored_runs ADD COLUMN block_sources VARCHAR[];  -- by position, as are the next two
ALTER TABLE stored_runs ADD COLUMN first_calls INTEGER[];
ALTER TABLE stored_runs ADD COLUMN last_calls INTEGER[];
ALTER TABLE stored_runs ADD COLUMN rest VARCHAR;  -- JSON: the run's fields that have no column
ALTER TABLE stored_calls ADD COLUMN rest VARCHAR;  -- JSON: likewise for the call, its usage and its counts
ALTER TABLE stored_findings ADD COLUMN harm VARCHAR;
ALTER TABLE stored_facts ADD COLUMN cause VARCHAR;
ALTER TABLE stored_facts ADD COLUMN known_at INTEGER;

-- Format 1 kept no options, but a mask in a run shows that it was loaded with --redact.
UPDATE stored_runs SET
    options = CASE WHEN run_id IN (
        SELECT run_id FROM (SELECT run_id, unnest(block_ids) AS block_id FROM stored_runs) JOIN stored_blocks USING (block_id)
        WHERE regexp_matches(text, '\[redacted-[0-9a-f]{3}\]')
    ) THEN '{"redact":true}' END,
    rest = CASE WHEN format IN ('request-log', 'litellm', 'bedrock') AND NOT grows THEN '{"inferred":true}' END;

CREATE OR REPLACE VIEW runs AS
SELECT run_id, name, format, model,
       coalesce(labels.outcome, stored_runs.outcome) AS outcome,
       coalesce(labels.score, stored_runs.score) AS score,
       calls, input_tokens, peak_tokens, wasted_tokens, cost_usd, wasted_usd, estimated,
       CASE WHEN labels.tags IS NULL THEN stored_runs.tags ELSE map_concat(stored_runs.tags, labels.tags) END AS tags,
       finding_kinds, growth, started_at, loaded_at, origin, title, harms,
       coalesce(language_pass, true) AS language_pass, shortfalls
FROM stored_runs LEFT JOIN labels USING (run_id);

CREATE OR REPLACE VIEW calls AS
SELECT run_id, call, thread, model, reported_tokens, estimated_tokens, input_tokens,
       system_tokens, tools_tokens, history_tokens, tool_result_tokens, retrieval_tokens, unrecorded_tokens,
       cached_tokens, context_window, cost_usd, output_tokens, resent_tokens,
       make_timestamp((started_at * 1e6)::BIGINT) AS started_at, seconds, error, fidelity, call_id,
       cache_write_tokens, rest ->> '$[0].response_id' AS response_id, rest ->> '$[2].note' AS note
FROM stored_calls;

CREATE OR REPLACE VIEW findings AS
SELECT run_id, call, kind, subject, tokens, detail, last_call, cost_usd, harm FROM stored_findings;

-- A value that was changed back is current again, so it is not listed.
CREATE OR REPLACE VIEW facts AS
SELECT run_id, key, "old", "new", stale_use, call, cause, known_at FROM stored_facts WHERE until_call IS NULL;

CREATE VIEW blocks AS
SELECT run_id, position, source, role, tokens, text, first_call, last_call, kind, name
FROM (
    SELECT run_id, unnest(range(len(block_tokens))) AS position, unnest(block_ids[:len(block_tokens)]) AS block_id,
           unnest(block_tokens) AS tokens, unnest(block_sources) AS source,
           unnest(first_calls) AS first_call, unnest(last_calls) AS last_call
    FROM stored_runs
) JOIN stored_blocks USING (block_id);
