-- For wrk, with one thread: posts each line of a file in turn, and ends with a line of JSON.
-- Its arguments are the file and the number of clients.

local ffi = require("ffi")
ffi.cdef("typedef struct { long s, us; } moment; int gettimeofday(moment *, void *);")
local moment = ffi.new("moment")

local function milliseconds()
  ffi.C.gettimeofday(moment, nil)
  return tonumber(moment.s) * 1000 + tonumber(moment.us) / 1000
end

local requests, sent, sent_at, clients, steady_from, worker = {}, 0, 0, nil, nil, nil
-- Globals, as `done` can read no others. wrk's own latencies hold made-up samples for the requests
-- that a slow answer held up, so they are taken here. They mean something only with one client.
latencies, refused, steady_rate = {}, 0, nil

function setup(thread)
  worker = thread
end

function init(args)
  clients = tonumber(args[2])
  for body in io.lines(args[1]) do
    table.insert(requests, wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, body))
  end
end

function request()
  sent, sent_at = sent + 1, milliseconds()
  return requests[sent % #requests + 1]
end

function response(status)
  local now, answers = milliseconds(), #latencies + 1
  latencies[answers] = now - sent_at
  -- From when each client has had an answer. wrk's own rate leaves out the requests under way at
  -- the end, which would count against a slow server.
  if answers == clients then
    steady_from = now
  elseif answers >= 2 * clients then
    steady_rate = 1000 * (answers - clients) / (now - steady_from)
  end
  if status ~= 200 then
    refused = refused + 1
  end
end

function done(summary)
  local times, errors = worker:get("latencies"), summary.errors
  table.sort(times)
  print(string.format(
    '{"rate": %f, "median_ms": %f, "not_200": %d, "socket_errors": %d}',
    worker:get("steady_rate") or summary.requests / summary.duration * 1e6,
    times[math.ceil(#times / 2)] or 0,
    worker:get("refused"),
    errors.connect + errors.read + errors.write + errors.timeout
  ))
end
