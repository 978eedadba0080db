#include "planner/wiring.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>
#include <optional>

#include "core/error.hpp"
#include "planner/plan_detail.hpp"

namespace collsim::detail {
namespace {

/// A domain of a plan, in the terms of its layout.
class DomainView {
 public:
  DomainView(const Plan& plan, int domain)
      : plan_(plan), detail_(*plan.detail), domain_(domain), class_(detail_.domain_class(domain)) {}

  [[nodiscard]] const DomainLayout& layout() const { return *class_.layout; }
  [[nodiscard]] const PathTable& paths() const { return layout().paths; }
  [[nodiscard]] Rank rank(int gpu) const { return plan_.domains[domain_].ranks[class_.places[gpu]]; }

  [[nodiscard]] std::vector<Rank> ranks(const std::vector<int>& gpus) const {
    std::vector<Rank> result(gpus.size());
    std::ranges::transform(gpus, result.begin(), [&](int gpu) { return rank(gpu); });
    return result;
  }

  /// The searched channel that a ring, tree or chain follows on `channel`.
  [[nodiscard]] const GraphChannel& searched(GraphKind kind, int channel) const {
    const ChannelGraph& graph = layout().graph(kind);
    const int count = detail_.graph(GraphKind::Ring).channels;
    int index = detail_.channel_sources[channel] % count;
    // Every second domain swaps each pair of crossing rings, so that a ring stays on its rail between two.
    if (kind == GraphKind::Ring && graph.limits.crossing == Crossing::Paired && count % 2 == 0)
      index ^= domain_ % 2;
    return graph.channels[index];
  }

  /// The net of a GPU in an algorithm other than P2P.
  [[nodiscard]] int net_on(Algorithm algorithm, int channel, int gpu) const {
    const GraphKind kind = traits_of(algorithm).graph;
    if (kind == GraphKind::CollNetDirect || kind == GraphKind::Nvls) {
      for (const GraphChannel& led : layout().graph(kind).channels) {
        if (led.gpus.front() == gpu) return led.entry;
      }
      return own_net(gpu, channel);
    }
    const GraphChannel& followed = searched(kind, channel);
    const int net = followed.gpus.front() == gpu ? followed.entry : followed.exit;
    return paths().net(net).host == paths().gpu(gpu).host ? net : own_net(gpu, channel);
  }

  [[nodiscard]] int own_net(int gpu, int channel) const {
    const std::vector<int>& own = paths().own_nets(gpu);
    return own[channel % own.size()];
  }

  /// The GPU with this number on the same host as `gpu`; kNoDevice if the domain has none.
  [[nodiscard]] int counterpart(int gpu, int number) const {
    if (number >= std::ssize(class_.gpu_by_number)) return kNoDevice;
    return class_.gpu_by_number[number][paths().gpu(gpu).host];
  }

  [[nodiscard]] NetEnd sending_end(int gpu, int net, int relay) const {
    return end(relay == kNoDevice ? gpu : relay, net, paths().with_net(gpu, net).gdr_send);
  }
  [[nodiscard]] NetEnd sending_end(int gpu, int net) const {
    return sending_end(gpu, net, paths().with_net(gpu, net).relay);
  }
  [[nodiscard]] NetEnd receiving_end(int gpu, int net) const {
    return end(gpu, net, paths().with_net(gpu, net).gdr_receive);
  }

 private:
  [[nodiscard]] NetEnd end(int holder, int net, bool gdr) const {
    return {plan_.ranks[rank(holder)].node, class_.net_devices[net], rank(holder), gdr};
  }

  const Plan& plan_;
  const PlanDetail& detail_;
  int domain_;
  const DomainClass& class_;
};

struct TreeParent {
  int domain = -1;
  /// This is the child that comes before its parent in the tree's numbering.
  bool lower = false;
};

/// Domain 0 is the root. Any other stands as high as its lowest set bit, so the odd ones are leaves.
TreeParent parent_in_first_tree(int domain, int domains) {
  if (domain == 0) return {};
  const int bit = domain & -domain;
  const bool lower = (domain & (2 * bit)) == 0 && domain + bit < domains;
  return {lower ? domain + bit : domain - bit, lower};
}

/// The second tree is the first one mirrored, or shifted for an odd count: leaves become inner nodes.
TreeParent parent_in_tree(bool second, int domain, int domains) {
  if (!second) return parent_in_first_tree(domain, domains);
  const bool mirrored = domains % 2 == 0;
  TreeParent parent =
      parent_in_first_tree(mirrored ? domains - 1 - domain : (domain + domains - 1) % domains, domains);
  if (parent.domain >= 0)
    parent.domain = mirrored ? domains - 1 - parent.domain : (parent.domain + 1) % domains;
  return parent;
}

/// Sends leave on the receiver's rail where they can: by the NIC of the GPU with the receiver's number.
NetEnd p2p_sending_end(const DomainView& domain, SendPxn pxn, int gpu, int receiver_number, int channel) {
  const PathTable& paths = domain.paths();
  const int counterpart = domain.counterpart(gpu, receiver_number);
  if (counterpart != kNoDevice) {
    const int net = domain.own_net(counterpart, channel);
    if (pxn == SendPxn::Always && paths.can_relay(paths.owner(net), gpu, net))
      return domain.sending_end(gpu, net, paths.owner(net));
    if (pxn == SendPxn::IfNeeded && paths.with_net(gpu, net).send.type <= PathType::PXN)
      return domain.sending_end(gpu, net);
    if (paths.settings().cross_nic == CrossNic::Never) return domain.sending_end(gpu, net, kNoDevice);
  }
  return domain.sending_end(gpu, domain.own_net(gpu, channel), kNoDevice);
}

/// Empty where the two need the network.
std::optional<Connection> local_connection(const Plan& plan, Rank from, Rank to) {
  if (plan.domain_of_rank[from] != plan.domain_of_rank[to]) return std::nullopt;
  const DomainView domain(plan, plan.domain_of_rank[from]);
  const PathTable::PeerPath& peer =
      domain.paths().between(plan.detail->gpu_of_rank[from], plan.detail->gpu_of_rank[to]);
  if (peer.transport != Connection::Transport::Network)
    return Connection{peer.transport, peer.relay == kNoDevice ? kNoRank : domain.rank(peer.relay)};
  if (domain.paths().nets() > 0) return std::nullopt;
  throw Error(fmt::format("NCCL has no way from rank {} to rank {}: neither P2P nor shared memory joins them",
                          from, to));
}

Connection between_own_nets(const Plan& plan, int channel, Rank from, Rank to) {
  const DomainView sender(plan, plan.domain_of_rank[from]);
  const DomainView receiver(plan, plan.domain_of_rank[to]);
  const int to_gpu = plan.detail->gpu_of_rank[to];
  return {.transport = Connection::Transport::Network,
          .send = p2p_sending_end(sender, plan.detail->settings.send_pxn, plan.detail->gpu_of_rank[from],
                                  plan.ranks[to].gpu, channel),
          .receive = receiver.receiving_end(to_gpu, receiver.own_net(to_gpu, channel))};
}

}  // namespace

std::vector<Rank> ring_order(const Plan& plan, int channel) {
  std::vector<Rank> order;
  order.reserve(plan.ranks.size());
  for (int domain = 0; domain < plan.detail->domains(); ++domain)
    std::ranges::copy(ring_stretch(plan, channel, domain), std::back_inserter(order));
  return order;
}

std::vector<Rank> ring_stretch(const Plan& plan, int channel, int domain) {
  const DomainView view(plan, domain);
  return view.ranks(view.searched(GraphKind::Ring, channel).gpus);
}

int tree_index(const Plan& plan, int channel) {
  return plan.detail->channel_sources[channel] >= plan.detail->graph(GraphKind::Tree).channels ? 1 : 0;
}

std::vector<Rank> tree_chain(const Plan& plan, int channel, int domain) {
  const DomainView view(plan, domain);
  return view.ranks(view.searched(GraphKind::Tree, channel).gpus);
}

TreeEdge tree_edge(const Plan& plan, int channel, int domain) {
  const DomainView lower(plan, domain);
  const Rank child = lower.rank(lower.searched(GraphKind::Tree, channel).gpus.front());
  const TreeParent parent = parent_in_tree(tree_index(plan, channel) == 1, domain, plan.detail->domains());
  if (parent.domain < 0) return {child};
  const DomainView upper(plan, parent.domain);
  const bool shared = upper.layout().graph(GraphKind::Tree).limits.pattern == Pattern::BalancedTree;
  return {child, upper.rank(upper.searched(GraphKind::Tree, channel).gpus[shared && parent.lower ? 1 : 0])};
}

std::vector<Rank> collnet_chain(const Plan& plan, int channel, int domain) {
  assert(plan.detail->has_collnet());
  const DomainView view(plan, domain);
  return view.ranks(view.searched(GraphKind::CollNetChain, channel).gpus);
}

std::vector<Rank> heads(const Plan& plan, Algorithm algorithm, int domain) {
  const DomainView view(plan, domain);
  const GraphKind kind = traits_of(algorithm).graph;
  std::vector<Rank> all =
      view.ranks(kind == GraphKind::Nvls ? view.layout().nvls_heads : view.layout().direct_heads);
  all.resize(plan.detail->graph(kind).heads);
  return all;
}

int nvls_tree_parent(const Plan& plan, int channel, int domain) {
  return parent_in_tree(channel % 2 == 1, domain, plan.detail->domains()).domain;
}

const SendOrder& send_order(const Plan& plan) { return plan.detail->send_order; }

Connection connection(const Plan& plan, Algorithm algorithm, int channel, Rank from, Rank to) {
  if (const auto local = local_connection(plan, from, to)) return *local;
  if (traits_of(algorithm).serves == Serves::Sends)
    return between_own_nets(plan, send_order(plan).channel(from, to, channel), from, to);
  const DomainView sender(plan, plan.domain_of_rank[from]);
  const DomainView receiver(plan, plan.domain_of_rank[to]);
  const int from_gpu = plan.detail->gpu_of_rank[from];
  const int to_gpu = plan.detail->gpu_of_rank[to];
  return {.transport = Connection::Transport::Network,
          .send = sender.sending_end(from_gpu, sender.net_on(algorithm, channel, from_gpu)),
          .receive = receiver.receiving_end(to_gpu, receiver.net_on(algorithm, channel, to_gpu))};
}

Connection peer_connection(const Plan& plan, int channel, Rank from, Rank to) {
  const auto local = local_connection(plan, from, to);
  return local ? *local : between_own_nets(plan, channel, from, to);
}

NetEnd sharp_end(const Plan& plan, Algorithm algorithm, int channel, Rank head) {
  const DomainView domain(plan, plan.domain_of_rank[head]);
  const int gpu = plan.detail->gpu_of_rank[head];
  return domain.sending_end(gpu, domain.net_on(algorithm, channel, gpu), kNoDevice);
}

}  // namespace collsim::detail
