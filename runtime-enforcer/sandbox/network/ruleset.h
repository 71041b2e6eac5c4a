// One transaction of nftables, in a table for both IPv4 and IPv6. Within AddRule, each If adds a
// condition, and Decide or Redirect ends the rule.
#pragma once

#include <arpa/inet.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>

#include <functional>
#include <string>

#include "compiler/policy/network_address.h"
#include "compiler/policy/network_rules.h"
#include "runtime-enforcer/os/netlink.h"

namespace cordon::enforcer {

inline std::string_view AddressBytes(const IpAddress& address) {
  return BytesOf(address.bytes).substr(0, address.is_ipv6 ? 16 : 4);
}

class Ruleset {
 public:
  Ruleset() { Mark(NFNL_MSG_BATCH_BEGIN); }

  void AddTable() { Begin(NFT_MSG_NEWTABLE, NLM_F_CREATE); }

  void AddChain(const std::string& name, const std::string& type, nf_inet_hooks hook,
                int priority) {
    Begin(NFT_MSG_NEWCHAIN, NLM_F_CREATE);
    batch_.PutText(NFTA_CHAIN_NAME, name);
    batch_.PutText(NFTA_CHAIN_TYPE, type);
    batch_.Nest(NFTA_CHAIN_HOOK, [&] {
      batch_.PutBigEndian(NFTA_HOOK_HOOKNUM, hook);
      batch_.PutBigEndian(NFTA_HOOK_PRIORITY, priority);
    });
  }

  void Empty(const std::string& chain) {
    Begin(NFT_MSG_DELRULE, 0);
    batch_.PutText(NFTA_RULE_CHAIN, chain);
  }

  void AddRule(const std::string& chain, const std::function<void()>& expressions) {
    Begin(NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND);
    batch_.PutText(NFTA_RULE_CHAIN, chain);
    batch_.Nest(NFTA_RULE_EXPRESSIONS, expressions);
  }

  void IfProtocol(uint8_t protocol, nft_cmp_ops comparison = NFT_CMP_EQ) {
    LoadMeta(NFT_META_L4PROTO);
    Compare(comparison, BytesOf(protocol));
  }

  void IfTo(const IpAddress& first, unsigned prefix_length) {
    IpAddress last = first;
    const size_t size = AddressBytes(first).size();
    for (size_t bit = prefix_length; bit < size * 8; ++bit)
      last.bytes.at(bit / 8) |= 0x80 >> bit % 8;
    LoadMeta(NFT_META_NFPROTO);
    Compare(NFT_CMP_EQ, BytesOf(static_cast<uint8_t>(first.is_ipv6 ? NFPROTO_IPV6 : NFPROTO_IPV4)));
    IfBetween(NFT_PAYLOAD_NETWORK_HEADER, first.is_ipv6 ? 24 : 16, AddressBytes(first),
              AddressBytes(last));
  }

  void IfToPorts(PortRange ports) {
    IfBetween(NFT_PAYLOAD_TRANSPORT_HEADER, 2, BytesOf(htons(ports.first)),
              BytesOf(htons(ports.last)));
  }

  void UnlessToPort(uint16_t port) {
    LoadPayload(NFT_PAYLOAD_TRANSPORT_HEADER, 2, sizeof port);
    Compare(NFT_CMP_NEQ, BytesOf(htons(port)));
  }

  void Decide(int verdict) {
    Load(NFT_REG_VERDICT, [&] {
      batch_.Nest(NFTA_DATA_VERDICT, [&] { batch_.PutBigEndian(NFTA_VERDICT_CODE, verdict); });
    });
  }

  void Redirect(uint16_t port) {
    Load(NFT_REG_1, [&] { batch_.Put(NFTA_DATA_VALUE, BytesOf(htons(port))); });
    Expression("redir", [&] { batch_.PutBigEndian(NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1); });
  }

  void Log(uint16_t group) {
    Expression("log", [&] { batch_.Put(NFTA_LOG_GROUP, BytesOf(htons(group))); });
  }

  int Commit(int socket) {
    Mark(NFNL_MSG_BATCH_END);
    const int room = static_cast<int>(batch_.bytes().size()) + 4096;
    ::setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
    return batch_.Send(socket);
  }

 private:
  void Mark(uint16_t type) {
    batch_.Begin(type, 0, BytesOf(nfgenmsg{AF_UNSPEC, NFNETLINK_V0, htons(NFNL_SUBSYS_NFTABLES)}));
  }

  void Begin(uint16_t type, uint16_t flags) {
    batch_.Begin(NFNL_SUBSYS_NFTABLES << 8 | type, flags, BytesOf(nfgenmsg{NFPROTO_INET}));
    batch_.PutText(NFTA_TABLE_NAME,
                   "cordon");  // Chains and rules give their table the same number.
  }

  void Expression(const std::string& name, const std::function<void()>& fill) {
    batch_.Nest(NFTA_LIST_ELEM, [&] {
      batch_.PutText(NFTA_EXPR_NAME, name);
      batch_.Nest(NFTA_EXPR_DATA, fill);
    });
  }

  void Load(nft_registers target, const std::function<void()>& data) {
    Expression("immediate", [&] {
      batch_.PutBigEndian(NFTA_IMMEDIATE_DREG, target);
      batch_.Nest(NFTA_IMMEDIATE_DATA, data);
    });
  }

  void LoadMeta(nft_meta_keys key) {
    Expression("meta", [&] {
      batch_.PutBigEndian(NFTA_META_KEY, key);
      batch_.PutBigEndian(NFTA_META_DREG, NFT_REG_1);
    });
  }

  void Compare(nft_cmp_ops comparison, std::string_view value) {
    Expression("cmp", [&] {
      batch_.PutBigEndian(NFTA_CMP_SREG, NFT_REG_1);
      batch_.PutBigEndian(NFTA_CMP_OP, comparison);
      batch_.Nest(NFTA_CMP_DATA, [&] { batch_.Put(NFTA_DATA_VALUE, value); });
    });
  }

  void LoadPayload(nft_payload_bases header, unsigned offset, size_t size) {
    Expression("payload", [&] {
      batch_.PutBigEndian(NFTA_PAYLOAD_DREG, NFT_REG_1);
      batch_.PutBigEndian(NFTA_PAYLOAD_BASE, header);
      batch_.PutBigEndian(NFTA_PAYLOAD_OFFSET, offset);
      batch_.PutBigEndian(NFTA_PAYLOAD_LEN, size);
    });
  }

  void IfBetween(nft_payload_bases header, unsigned offset, std::string_view first,
                 std::string_view last) {
    LoadPayload(header, offset, first.size());
    Compare(first == last ? NFT_CMP_EQ : NFT_CMP_GTE, first);
    if (first != last) Compare(NFT_CMP_LTE, last);
  }

  NetlinkBatch batch_;
};

}  // namespace cordon::enforcer
