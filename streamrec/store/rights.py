"""Whether a writer may use every command that a commit can hold."""

from streamrec.errors import SettingsError
from streamrec.store.connection import Client, call
from streamrec.store.keys import Keys

# With the number of arguments that each takes after its key.
_COMMANDS = {"SET": 1, "MSET": 1, "UNLINK": 0, "APPEND": 1, "LPUSH": 1, "LTRIM": 2}
_COMMANDS |= {"HSET": 2, "HDEL": 1, "SADD": 1, "SREM": 1}
_FORBIDDEN = """
local forbidden = {}
for n = 1, redis.acl_check_cmd and #ARGV or 0, 2 do
    if not redis.acl_check_cmd(ARGV[n], KEYS[1], unpack({'0', '0'}, 1, tonumber(ARGV[n + 1]))) then
        table.insert(forbidden, ARGV[n])
    end
end
return forbidden
"""


def refuse_missing_rights(client: Client, keys: Keys) -> None:
    """Redis does not roll back, so a command that its ACL forbids would tear a commit."""
    commands = [part for command in _COMMANDS.items() for part in command]
    if forbidden := call(client, "EVAL", _FORBIDDEN, 1, keys.fence, *commands):
        rules = " ".join(f"+{name.decode().lower()}" for name in forbidden)
        raise SettingsError(f"The user in the Redis URL may not write everything: grant {rules}")
