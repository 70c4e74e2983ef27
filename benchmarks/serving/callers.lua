-- A script for wrk, which runs it in one thread for each caller. Its arguments are a folder and the seconds to call for.
-- Caller N sends the bodies in N.in, in turn, and writes every reply to N.out. Each record starts with a line of numbers.
local ffi = require("ffi")
ffi.cdef("typedef struct { long seconds, nanoseconds; } moment; int clock_gettime(int, moment *);")
local MONOTONIC, moment = 1, ffi.new("moment")

local function now()
  ffi.C.clock_gettime(MONOTONIC, moment)
  return tonumber(moment.seconds) + tonumber(moment.nanoseconds) / 1e9
end

local callers = 0

function setup(thread)
  thread:set("caller", callers)
  callers = callers + 1
end

local requests, replies, stem, seconds, deadline, sent = {}, {}

function init(arguments)
  stem, seconds = arguments[1] .. "/" .. caller, tonumber(arguments[2])
  local bodies = assert(io.open(stem .. ".in", "rb"))
  for length in bodies:lines() do
    table.insert(requests, wrk.format("POST", nil, nil, bodies:read(tonumber(length))))
  end
  bodies:close() -- wrk cannot poll a socket whose number is too high
end

function request()
  sent = now()
  return requests[#replies % #requests + 1]
end

function response(status, _, body)
  local received = now()
  body = body or ""
  table.insert(replies, string.format("%d %.6f %.6f %d\n", status, sent, received, #body) .. body)
  deadline = deadline or sent + seconds
  -- wrk's own time limit would leave calls unanswered, and the server busy with them during the next one's turn.
  if received > deadline then
    local file = assert(io.open(stem .. ".out", "wb"))
    file:write(table.concat(replies))
    file:close()
    io.write("caller finished\n")
    io.flush()
    wrk.thread:stop()
  end
end

function done(summary)
  io.write(string.format("broken connections: %d\n", summary.errors.connect + summary.errors.read + summary.errors.write))
end
