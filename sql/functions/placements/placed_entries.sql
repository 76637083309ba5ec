-- This gives a placement's list in its final order.
-- That is the filled list, with its campaigns, its picks and the items that it tries out.
CREATE OR REPLACE FUNCTION placed_entries(request list_request) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    running record;
    campaigns list_entry[] := '{}';
    leading_entries list_entry[] := '{}';
    chosen list_entry[];
    slot integer;
BEGIN
    IF request.arm = 'external' THEN
        RETURN '{}';
    END IF;
    IF (request.placement).has_campaigns THEN
        running := running_campaigns(request);
        campaigns := running.entries;
        leading_entries := campaigns;
    END IF;
    IF (request.placement).has_picks AND request.items IS NOT NULL THEN
        leading_entries := with_picks(request, campaigns);
    END IF;
    IF request.shown_families IS NOT NULL AND knows_families(request) THEN
        request := with_full_families(request);
    END IF;

    IF cardinality(leading_entries) >= request.k THEN
        chosen := leading_entries;
    ELSIF request.among IS NOT NULL AND (request.placement).given_order > 0 THEN
        chosen := fill_in_given_order(request, leading_entries);
    ELSE
        chosen := fill_list(request, leading_entries);
    END IF;
    IF (request.placement).explore > 0 THEN
        chosen := with_explored(request, chosen, cardinality(leading_entries));
    END IF;

    IF cardinality(campaigns) > 0 THEN
        -- The campaigns have stood first so far, and now move to their slots.
        chosen := chosen[cardinality(campaigns) + 1:];
        FOR place IN 1 .. cardinality(campaigns) LOOP
            slot := running.slots[place];
            chosen := chosen[:slot - 1] || campaigns[place] || chosen[slot:];
        END LOOP;
    END IF;
    RETURN chosen;
END
$body$;

COMMENT ON FUNCTION placed_entries IS 'Internal: a placement''s list, with its campaigns, its picks and the items that it tries out.';
