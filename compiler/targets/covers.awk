# Expands the patterns of `hide` and `protect` over the host's files, as `cordon run` does, and
# prints a sed script that puts the mounts for them into a target's configuration. If a rule would
# not hold, it prints the reason instead and fails. `cordon compile` appends the function `policy`.
#
# Each pattern walks the files as the workload will see them. A match is then covered in every mount
# that shows it, and the folders on the way to it are bound onto themselves, so that they cannot be
# renamed.
#
# No mount can hold a name that is absent. So with `-v sweep=1` it reads what it printed at the
# launch, and renames each protected file that has appeared since.
#
# This is POSIX awk for the C locale. It asks the host through sh, GNU find and coreutils.

BEGIN {
  PIN = 1; PROTECT = 2; HIDE = 3
  MOST_MATCHES = 10000; MOST_LINKS = 40; LONGEST_PATH = 3800
  for (byte = 1; byte < 256; byte++) code[sprintf("%c", byte)] = byte
  while (sweep && (getline each) > 0) at_launch[each] = 1
  policy()
  add_host_view()
  for (each = 1; each <= rules; each++) if (!sweep || rule_kind[each] == PROTECT) expand(each)
  for (each = 1; each <= planted; each++) set_aside(planted_rule[each], planted_path[each])
  if (sweep) exit
  for (each = 1; each <= linked; each++) cover_behind_links(each)
  print_edits()
  exit
}

function fail(message) {
  gsub(/[^ -~]/, "?", message)
  print message
  exit 1
}

# ---- Paths. All are absolute and normalised. ----

function parent(path) {
  sub(/\/[^\/]*$/, "", path)
  return path == "" ? "/" : path
}
function leaf(path) { return substr(path, length(child(parent(path), "")) + 1) }
function child(folder, name) { return (folder == "/" ? "" : folder) "/" name }
function within(path, folder) { return folder == "/" || index(path "/", folder "/") == 1 }
function rebased(path, from, to) {
  return path == from ? to : child(to, substr(path, length(child(from, "")) + 1))
}

# ---- The host. ----

function word(text,    parts, count, i, quoted) {
  count = split(text, parts, "'")
  for (i = 1; i <= count; i++) quoted = quoted (i > 1 ? "'\\''" : "") parts[i]
  return "'" quoted "'"
}

function output_of(command,    line, text, lines) {
  command = command " && echo //"
  while ((command | getline line) > 0) text = text (lines++ ? "\n" : "") line
  close(command)
  if (text !~ /(^|\n)\/\/$/) fail("this failed: " command)
  return substr(text, 1, length(text) - 3)
}

# "d" for a folder, "l" for a link, "f" for any other file, "" for none, and "?" if we cannot tell.
function type_on_host(path,    at) {
  if (length(path) > LONGEST_PATH) return "?"
  if (path in host_type) return host_type[path]
  at = word(path)
  return host_type[path] = output_of("if [ -L " at " ]; then echo l; elif [ -d " at " ]; then echo d; " \
    "elif [ -e " at " ]; then echo f; elif [ ! -x " word(parent(path)) " ]; then echo '?'; fi")
}

function real_on_host(path) { return output_of("realpath -m -- " word(path)) }

# Notes the files beneath `folder` that `test` picks, and the folders on the way to them, as
# names[how, FOLDER], with a slash before each. No path holds "//", so that ends each record.
function find(how, folder, options, test,    command, line, record, path, is_whole) {
  names[how, folder] = ""
  command = "find " word(folder) options " -ignore_readdir_race " \
    (folder == "/" ? "-path /proc -prune -o " : "") \
    "-type d '(' ! -readable -o ! -executable ')' -printf '?%P//\\n' -prune -o " \
    "'(' " test " ')' -printf '%y%P//\\n' && echo //"
  while ((command | getline line) > 0) {
    record = record line
    if (record !~ /\/\/$/) {
      record = record "\n"
      continue
    }
    is_whole = record == "//"
    path = length(record) > 3 ? child(folder, substr(record, 2, length(record) - 3)) : folder
    if (record ~ /^\?/) closed[path] = 1
    if (path != folder) host_type[path] = record ~ /^[d?]/ ? "d" : (record ~ /^l/ ? "l" : "f")
    if (how == "search" && record ~ /^d/) names[how, path] = names[how, path]
    for (; path != folder && !((how, folder, path) in noted); path = parent(path)) {
      noted[how, folder, path] = 1
      names[how, parent(path)] = names[how, parent(path)] "/" leaf(path)
      host_type[parent(path)] = "d"
    }
    record = ""
  }
  close(command)
  if (!is_whole) fail("cannot list '" folder "'")
}

function list(folder) {
  if (!(("list", folder) in names)) find("list", folder, " -maxdepth 1", "-true")
  return names["list", folder]
}

# Only the names that lead to something that may follow a `**`. One search serves all patterns.
function search(folder) {
  if (!(("search", folder) in names)) find("search", folder, "", "-false" sought)
  return names["search", folder]
}

# ---- What `policy` calls. ----

# One mount of the configuration, on the lines from `first` to `last`. `what` is "host", "tmpfs",
# "file" or "hidden". They come sorted by target.
function mount(what, target, source, flags, first, last,    row, type) {
  type = what == "file" ? "f" : "d"
  if (source != "") {
    source = output_of("if [ -e " word(source) " ]; then realpath -- " word(source) "; fi")
    if (source == "" || ("# absent " first) in at_launch) {
      absent_lines = absent_lines "# absent " first "\n" first "," last "d\n"
      return
    }
    type = type_on_host(source)
  }
  row = rows = add_mount("inside", target, what == "host" ? source : "", type, flags)
  made_of[row] = what
  first_line[row] = first
  last_line[row] = last
  if (what == "hidden") cover[target] = HIDE
}

function rule(kind, origin, pattern, flags) {
  rule_kind[++rules] = kind
  rule_origin[rules] = origin
  rule_text[rules] = pattern
  rule_flags[rules] = flags
  parts[rules] = 0
}

# One name of the last rule's pattern. `form` is "**", "name" or "glob". A glob is a list of symbols:
# `*`, or ranges of bytes such as "48-57,95-95". `wider` is a pattern for find that matches no less.
function part(form, text, wider,    at) {
  at = ++parts[rules]
  part_form[rules, at] = form
  part_text[rules, at] = text
  if (part_form[rules, at - 1] == "**") sought = sought " -o -name " word(wider)
}

# ---- The two views: the sandbox's, and the host's for a pattern that names the host's files. ----

function add_mount(in_view, target, source, type, flags,    row, path) {
  row = mount_at[in_view, target] = ++mounts
  target_of[row] = target
  source_of[row] = source
  type_of[row] = type
  writable[row] = flags ~ /writable/
  noexec[row] = flags ~ /noexec/
  is_system[row] = flags ~ /system/
  for (path = target; path != "/" && !((in_view, path) in on_the_way); path = parent(path)) {
    on_the_way[in_view, path] = 1
    mounted[in_view, parent(path)] = mounted[in_view, parent(path)] "/" leaf(path)
  }
  return row
}

function add_host_view(    row) {
  unmounted = add_mount("host", "/", "/", "d", "")
  for (row = 1; row <= rows; row++) {
    if (source_of[row] != "") add_mount("host", source_of[row], source_of[row], type_of[row], "")
  }
}

# The mount that shows `path`, or 0. The sandbox's own /proc and /dev lie over a mount of the root.
function provider(in_view, path,    is_own) {
  is_own = within(path, "/proc") || within(path, "/dev")
  for (; path != "/"; path = parent(path)) {
    if ((in_view, path) in mount_at) return mount_at[in_view, path]
  }
  return !is_own && ((in_view, "/") in mount_at) ? mount_at[in_view, "/"] : 0
}

function on_host(in_view, path,    row) {
  row = provider(in_view, path)
  return source_of[row] == "" ? "" : rebased(path, target_of[row], source_of[row])
}

function type_in_view(path) {
  if ((view, path) in mount_at) return type_of[mount_at[view, path]]
  if (path == "/" || (view, path) in on_the_way) return "d"
  if (length(path) > LONGEST_PATH) return "?"
  path = on_host(view, path)
  return path == "" ? "" : type_on_host(path)
}

# Goes from the real `path` along `rest`, following links as the workload would. Gives the real path,
# or "" and the cause in `stopped_by` and `stopped_at`. `walked_links` has "//" before each link.
function walk(path, rest,    name, next_path, type, links) {
  walked_links = ""
  for (rest = rest "/"; rest != ""; ) {
    name = substr(rest, 1, index(rest, "/") - 1)
    rest = substr(rest, length(name) + 2)
    if (name == "" || name == ".") continue
    stopped_at = path
    stopped_by = "file"
    if (type_in_view(path) != "d") return ""
    next_path = name == ".." ? parent(path) : child(path, name)
    type = type_in_view(next_path)
    stopped_by = type == "?" ? "closed" : "absence"
    if (type == "" || type == "?" || (type == "l" && ++links > MOST_LINKS)) return ""
    if (type == "l") {
      walked_links = walked_links "//" next_path
      rest = output_of("readlink -- " word(on_host(view, next_path))) "/" rest
      next_path = rest ~ /^\// ? "/" : path
    }
    path = next_path
  }
  return path
}

# ---- Matching. ----

function accepts(symbol, byte,    bounds, count, i) {
  count = split(symbol, bounds, /[-,]/)
  for (i = 1; i < count; i += 2) if (bounds[i] + 0 <= byte && byte <= bounds[i + 1] + 0) return 1
  return 0
}

# On a mismatch, the last star takes one more byte.
function glob_matches(glob, name,    symbols, count, at, i, star, resume) {
  count = split(glob, symbols, " ")
  for (at = i = 1; i <= length(name); ) {
    if (at <= count && symbols[at] == "*") {
      star = at++
      resume = i
    } else if (at <= count && accepts(symbols[at], code[substr(name, i, 1)])) {
      at++
      i++
    } else if (star) {
      at = star + 1
      i = ++resume
    } else {
      return 0
    }
  }
  return at > count || (at == count && symbols[at] == "*")
}

# The first `place` - 1 names of the pattern have matched the real `path`, by way of `links`.
function reach(place, path, links) {
  if ((place, path links) in reached) return
  reached[place, path links] = 1
  todo_place[++todo] = place
  todo_path[todo] = path
  todo_links[todo] = links
}

function expand(r,    done) {
  view = rule_flags[r] ~ /on-host/ ? "host" : "inside"
  split("", reached)
  todo = matches = 0
  reach(1, "/", "")
  for (done = 1; done <= todo; done++) visit(r, todo_place[done], todo_path[done], todo_links[done])
  if (matches == 0 && rule_flags[r] ~ /required/) {
    fail(rule_origin[r] ": nothing in the sandbox matches '" rule_text[r] "', so there is nothing " \
      "to protect; add `optional` if it may be absent")
  }
}

# The standard library's `**` spares the system's files, and does not protect what is read-only.
function is_spared(r, row) {
  if (row == unmounted) return 1
  return rule_flags[r] ~ /sparing/ && !writable[row] && (rule_kind[r] == PROTECT || is_system[row])
}

# Nor does it enter the folders of dependencies and caches, or git's objects.
function is_spared_folder(path,    row, above) {
  row = provider(view, path)
  if (!row || path == target_of[row]) return 0
  above = rebased(parent(path), target_of[row], "/") "/"
  if (above !~ /\/\.git\//) return (leaf(path) in spared_folder)
  return leaf(path) == "objects" && index(above, "/.git/") == length(above) - 5
}

function visit(r, place, path, links,    form, text, is_deep, folder, all, entries, count, i, type) {
  if (rule_flags[r] ~ /sparing/ && !((view, path) in on_the_way) && is_spared_folder(path)) return
  if (place > parts[r]) return found(r, path, links)
  form = part_form[r, place]
  text = part_text[r, place]
  is_deep = form == "**" || part_form[r, place - 1] == "**"
  if (form == "**") reach(place + 1, path, links)
  if (form == "name" && !is_deep) return step(r, place, path, text, links)
  if (type_in_view(path) != "d") return
  all = mounted[view, path]
  folder = on_host(view, path)
  if (folder != "" && !(is_deep && is_spared(r, provider(view, path)))) {
    all = all (is_deep ? search(folder) : list(folder))
    # The workload may own a folder that we cannot list, and could open it up. So all of it matches.
    if (folder in closed) found(r, path, links)
  }
  count = split(all, entries, "/")
  for (i = 2; i <= count; i++) {
    if (form == "**") {
      type = type_in_view(child(path, entries[i]))
      if (type == "d") reach(place, child(path, entries[i]), links)
      if (type == "?") found(r, path, links)
    } else if (form == "name" ? entries[i] "" == text "" : glob_matches(text, entries[i])) {
      step(r, place, path, entries[i], links)
    }
  }
}

function step(r, place, folder, name, links,    path) {
  path = walk(folder, name)
  links = links walked_links
  if (path != "") return reach(place + 1, path, links)
  if (stopped_by == "closed") return found(r, stopped_at, links)
  if (walked_links != "" && place == parts[r]) return found(r, "", links)
  # A file stands where the pattern has a folder, as .git does in a worktree.
  if (stopped_by == "file" && rule_kind[r] == PROTECT && rule_flags[r] !~ /required/ &&
      part_form[r, place - 1] == "name") found(r, folder, links)
}

# `path` is empty if the last of `links` leads nowhere in the sandbox.
function found(r, path, links) {
  if (++matches > MOST_MATCHES) {
    fail(rule_origin[r] ": the pattern matches more than " MOST_MATCHES " paths; name their folders instead")
  }
  if (rule_kind[r] == PROTECT && view == "inside") note_protected(r, path, links)
  if (sweep) return
  if (view == "host") return path == "" ? 0 : follow(r, path)
  if (links == "") return cover_match(r, path)
  linked_rule[++linked] = r
  linked_path[linked] = path
  linked_links[linked] = links
}

# ---- Protected names that appear during a run. ----

# A comment of the sed script.
function note_of(path) {
  gsub(/\n/, "//", path)
  return "# protected " path
}

# A match behind links stands for the last of them.
function note_protected(r, path, links,    real) {
  if (links != "") path = links
  while (index(path, "//")) path = substr(path, index(path, "//") + 2)
  if (!sweep) return protected_notes = protected_notes note_of(path) "\n"
  real = on_host(view, path)
  if (note_of(path) in at_launch || path in swept || real == "" || !writable[provider(view, path)]) return
  swept[path] = 1
  # A new repository has these too, and only git can read them.
  if (rule_origin[r] ~ /^std\/git\./ && leaf(path) != ".husky" &&
      (leaf(path) ~ /^config/ || !(note_of(child(parent(path), "config")) in at_launch))) {
    return tell(r, real, "if you did not create it, check it before you run git there")
  }
  planted_rule[++planted] = r
  planted_path[planted] = real
}

# Only once every pattern is expanded, because another may lead through the same link.
function set_aside(r, real,    other, number) {
  for (other = real ".set-aside"; type_on_host(other) ~ /[dlf]/; ) other = real "." ++number ".set-aside"
  if (system("chmod u+w -- " word(parent(real)) "; mv -T -- " word(real) " " word(other)) != 0)
    return tell(r, real, "it could not be renamed; check it")
  tell(r, real, "it was renamed to '" leaf(other) "'")
}

function tell(r, real, what,    line) {
  line = rule_origin[r] ": '" real "' is protected, and was created during the run; " what
  gsub(/[^ -~]/, "?", line)
  print line
}

# ---- Covering. cover[PATH] is the strongest of PIN, PROTECT and HIDE there. ----

function strongest_above(path,    kind) {
  for (kind = 0; path != "/"; ) {
    path = parent(path)
    if (path in cover && cover[path] > kind) kind = cover[path]
  }
  return kind
}

function put(r, path, kind) {
  if (path == "/") fail(rule_origin[r] ": cannot hide or protect the sandbox's whole root")
  if (path in cover && cover[path] >= kind) return
  if (kind == HIDE && strongest_above(path) != HIDE) newly_hidden = path
  if (!(path in cover_rule)) covered[++covers] = path
  cover[path] = kind
  cover_rule[path] = r
}

# Where the mount `row` shows the host's `real`, or "".
function shown_at(row, real,    path) {
  if (source_of[row] == "" || !within(real, source_of[row])) return ""
  path = rebased(real, source_of[row], target_of[row])
  return provider("inside", path) == row ? path : ""
}

# Covers the host's object wherever the sandbox sees it, or a part of it.
function follow(r, real,    row, path) {
  for (row = 1; row <= rows; row++) {
    if (source_of[row] == "" || (rule_kind[r] == PROTECT && !writable[row])) continue
    path = within(source_of[row], real) ? target_of[row] : shown_at(row, real)
    if (path == "") continue
    put(r, path, rule_kind[r])
    if (rule_kind[r] == PROTECT) protect_host_mounts(r, row, path)
    pin_above(r, row, path)
  }
}

function pin_above(r, row, path) {
  if (!writable[row] || path == target_of[row]) return
  for (path = parent(path); path != target_of[row]; path = parent(path)) put(r, path, PIN)
}

# Some runtimes make only the top of a tree read-only.
function protect_host_mounts(r, row, path,    line, fields, real, point, seen) {
  while (!has_host_mounts && (getline line < "/proc/self/mountinfo") > 0) {
    split(line, fields, " ")
    host_mounts[unescaped(fields[5])] = 1
  }
  has_host_mounts = 1
  real = on_host("inside", path)
  for (point in host_mounts) {
    seen = within(point, real) ? shown_at(row, point) : ""
    if (seen != "" && type_on_host(point) ~ /[df]/) put(r, seen, PROTECT)
  }
}

function unescaped(text,    plain, digits) {
  while (match(text, /\\[0-7][0-7][0-7]/)) {
    digits = ("1" substr(text, RSTART + 1, 3)) - 1000
    plain = plain substr(text, 1, RSTART - 1) \
      sprintf("%c", int(digits / 100) * 64 + int(digits / 10) % 10 * 8 + digits % 10)
    text = substr(text, RSTART + 4)
  }
  return plain text
}

function cover_match(r, path,    row) {
  if (path == "/" || (rule_kind[r] == HIDE && on_host("inside", path) == "")) put(r, path, HIDE)
  if (on_host("inside", path) != "") follow(r, on_host("inside", path))
  for (row = 1; row <= rows; row++) {
    if (!within(target_of[row], path)) continue
    if (source_of[row] != "") follow(r, source_of[row])
    if (made_of[row] == "tmpfs") put(r, target_of[row], rule_kind[r])
  }
}

# Pins the folders above `link`, and says whether that is enough to keep it.
function hold(r, link,    row, path, is_loose) {
  for (row = 1; row <= rows; row++) {
    path = writable[row] ? shown_at(row, on_host("inside", link)) : ""
    if (path == "") continue
    pin_above(r, row, path)
    if (strongest_above(path) < PROTECT) is_loose = 1
  }
  return !is_loose
}

# No runtime can mount on a link, so the workload can replace one in a writable folder. That would
# undo a `protect` at once, and at the next launch a `hide` of what has no other rule.
function cover_behind_links(which,    r, path, links, count, i, loose) {
  r = linked_rule[which]
  path = linked_path[which]
  count = split(linked_links[which], links, "//")
  for (i = 2; i <= count; i++) if (!hold(r, links[i])) loose = links[i]
  newly_hidden = ""
  if (path != "") {
    cover_match(r, path)
  } else {
    # What it means on the host may be mounted at another path.
    path = real_on_host(on_host("inside", links[count]))
    if (!within(path, "/dev") && type_on_host(path) ~ /[df]/) follow(r, path)
  }
  if (loose == "" || (rule_kind[r] == HIDE && newly_hidden == "")) return
  fail(rule_origin[r] ": the workload could replace the symbolic link '" loose "'; " \
    (rule_kind[r] == HIDE ? "also hide what it leads to, '" newly_hidden "'" \
                          : "protect the folder that holds it, or put what it leads to in its place"))
}

# ---- The configuration. `policy` sets a variable for each field of MountSyntax, and end_line. ----

function is_utf8(text) {
  gsub(/[\302-\337][\200-\277]|(\340[\240-\277]|\355[\200-\237]|[\341-\354\356\357][\200-\277])[\200-\277]/, "-", text)
  gsub(/(\360[\220-\277]|\364[\200-\217]|[\361-\363][\200-\277])[\200-\277][\200-\277]/, "-", text)
  return text !~ /[\200-\377]/
}

# A byte whose spelling is empty has none. A runtime would mount on some other name.
function spelled(r, path,    i, byte, text, is_wrong) {
  is_wrong = (needs_utf8 && !is_utf8(path)) || (trims_paths && path ~ /[ \t\n\v\f]$/)
  for (i = 1; i <= length(path); i++) {
    byte = substr(path, i, 1)
    if (code[byte] in spelling) byte = spelling[code[byte]]
    if (byte == "") is_wrong = 1
    text = text byte
  }
  if (is_wrong) fail(rule_origin[r] ": this target cannot name '" path "' to cover it; rename that")
  return text
}

function for_sed(line,    text, at) {
  for (; (at = index(line, "\\")) > 0; line = substr(line, at + 1)) text = text substr(line, 1, at) "\\"
  return text line
}

function lines_of(path,    r, row, real, what, rest, text) {
  r = cover_rule[path]
  row = provider("inside", path)
  real = on_host("inside", path)
  what = cover[path] == HIDE ? "hide" : (cover[path] == PIN ? "pin" : (real == "" ? "tmpfs" : "protect"))
  view = "inside"
  rest = lines_for[what, type_in_view(path) == "f" ? "file" : "folder", noexec[row] + 0]
  while (match(rest, /@(TARGET|SOURCE)@/)) {
    text = text substr(rest, 1, RSTART - 1) spelled(r, substr(rest, RSTART, RLENGTH) == "@TARGET@" ? path : real)
    rest = substr(rest, RSTART + RLENGTH)
  }
  return text rest
}

# A mount goes before the first that sorts after it, and after those with a shorter path. So it lies
# over all that are above it, and beneath all that are in it.
function print_edits(    i, path, row, size, longest, added, lines, count, j, edits) {
  for (i = 1; i <= covers; i++) {
    path = covered[i]
    if (strongest_above(path) >= (cover[path] == PIN ? PROTECT : HIDE)) continue
    if (rows + ++added > most_mounts) {
      fail("`hide` and `protect` need more than the " most_mounts " mounts that this target can make; " \
        "name folders instead of their files, or mount less")
    }
    for (row = 1; row <= rows && target_of[row] < path; ) row++
    size = length(path)
    if (size > longest) longest = size
    count = split(lines_of(path), lines, "\n")
    for (j = 1; j < count; j++) {
      edits[size] = edits[size] (row <= rows ? first_line[row] : end_line) "i\\\n" for_sed(lines[j]) "\n"
    }
  }
  for (size = 1; size <= longest; size++) printf "%s", edits[size]
  for (row = 1; row <= rows; row++) {
    path = target_of[row]
    if (path in cover_rule || strongest_above(path) == HIDE) print first_line[row] "," last_line[row] "d"
  }
  printf "%s%s", absent_lines, protected_notes
}
