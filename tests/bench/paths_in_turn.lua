-- Has wrk request each of its arguments in turn.
local requests, turn = {}, 0

function init(paths)
  for index, path in ipairs(paths) do
    requests[index] = wrk.format(nil, path)
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end
