-- Drives `cordon lsp` through Neovim's own client, in a folder with "dé jà/team.cordon".
-- Prints what the editor ends up with, one line for each step.
local function say(...)
  io.stdout:write(table.concat({ ... }, " "), "\n")
end

local function session()
  vim.cmd("edit agent.cordon")
  local buffer = vim.api.nvim_get_current_buf()
  local id = vim.lsp.start_client({
    cmd = { vim.env.CORDON, "lsp" },
    flags = { debounce_text_changes = 0 },
    on_exit = function(status) vim.g.server_status = status end,
  })
  vim.lsp.buf_attach_client(buffer, id)
  local client = vim.lsp.get_client_by_id(id)

  local function wait(condition)
    assert(vim.wait(30000, condition), "timed out")
  end
  -- With the cursor at the first `text` of the file.
  local function ask(method, text, more)
    vim.fn.cursor(1, 1)
    assert(vim.fn.search(text, "c") > 0, text)
    local params = vim.tbl_extend("force", vim.lsp.util.make_position_params(0, "utf-16"), more or {})
    local reply = assert(client.request_sync("textDocument/" .. method, params, 30000, buffer))
    assert(not reply.err, vim.inspect(reply.err))
    return reply.result
  end

  wait(function() return #vim.diagnostic.get(buffer) > 0 end)
  local found = vim.diagnostic.get(buffer)[1]
  say("diagnostic", vim.fn.getline(found.lnum + 1):sub(found.col + 1, found.end_col), found.message)

  local range = { start = { line = found.lnum, character = 0 } }
  range["end"] = range.start
  local fix = ask("codeAction", "opnat", { range = range, context = { diagnostics = {} } })[1]
  vim.lsp.util.apply_workspace_edit(fix.edit, "utf-16")
  wait(function() return #vim.diagnostic.get(buffer) == 0 end)

  say("hover", (ask("hover", "openat").contents.value:gsub("\n", " ")))
  say("completion", ask("completion", "AF_UNIX")[1].label:sub(1, 3))
  vim.lsp.util.apply_text_edits(ask("formatting", "policy"), buffer, "utf-16")
  vim.cmd("silent write")

  for _, text in ipairs({ "data}", "team,", "std.base" }) do
    vim.api.nvim_set_current_buf(buffer)
    vim.lsp.util.jump_to_location(ask("definition", text), "utf-16")
    say("definition", vim.fn.expand("%:t"), vim.fn.getline("."):sub(vim.fn.col(".")))
  end

  client.stop()
  wait(function() return vim.g.server_status ~= nil end)
  say("exit", vim.g.server_status)
end

local ok, problem = pcall(session)
if not ok then say("failed:", problem) end
vim.cmd("qall!")
