#include "event/stage.h"

#include "base/text.h"

#define VALUES(...) .values = ((const char *const[]){ __VA_ARGS__, NULL })
#define CHAIN "((struct nft_chain *)priv)"
#define BASE_CHAIN "((struct nft_base_chain *)((long)priv - (long)&((struct nft_base_chain *)0)->chain))"
/* NF_DROP or NF_ACCEPT, which end a chain. The upper bits may hold an errno. $duration makes it wait for the exit. */
#define NFT_VERDICT                                                                                                    \
	AT_NFT_VERDICT, .filter = "(regs->verdict.code & 255) <= 1 && $duration + 1", VALUES("regs->verdict.code & 255")
#define LISTENER AT_LISTENER, VALUES("sk->sk_drops.counter")

const struct stage_site stage_sites[] = {
	{ "__ip_local_out", .stage = AT_OUTPUT },
	{ "__ip6_local_out", .stage = AT_OUTPUT },
	{ "netif_receive_skb", AT_RECEIVE, .is_tracepoint = true },
	{ "net_dev_start_xmit", AT_TRANSMIT, .is_tracepoint = true },
	{ "br_handle_frame_finish", .stage = AT_BRIDGE },
	{ "ip_forward", .stage = AT_FORWARD },
	{ "ip6_forward", .stage = AT_FORWARD },
	{ "ip_local_deliver", .stage = AT_LOCAL_INPUT },
	{ "ip6_input", .stage = AT_LOCAL_INPUT },
	{ "nf_hook_slow", AT_NETFILTER, VALUES("state->hook", "state->pf") },
	{ "dev_qdisc_enqueue", AT_QDISC, VALUES("str(q->ops->id)") },
	{ "icmp_rcv", .stage = AT_PROTOCOL },
	{ "icmpv6_rcv", .stage = AT_PROTOCOL },
	{ "arp_rcv", .stage = AT_PROTOCOL },
	{ "__udp_enqueue_schedule_skb", .stage = AT_SOCKET },
	{ "__sock_queue_rcv_skb", .stage = AT_SOCKET },
	{ "tcp_v[46]_do_rcv", .stage = AT_SOCKET },
	{ "tcp_add_backlog", .stage = AT_SOCKET },
	{ "tcp_child_process", .stage = AT_SOCKET },
	{ "skb_gro_receive", .stage = AT_MERGE },
	{ "skb_gro_receive_list", .stage = AT_MERGE },
	{ "inet_frag_queue_insert", .stage = AT_MERGE },
	{ "nft_do_chain", AT_NFT_CHAIN,
	  VALUES(CHAIN "->table", CHAIN "->table->hgenerator", CHAIN "->table->family", BASE_CHAIN "->policy",
		 "str(" CHAIN "->table->name)", "str(" CHAIN "->name)") },
	/* Clones, copies and segments all get their header here. */
	{ "__copy_skb_header", .stage = AT_COPY },
	{ "ip_copy_metadata", .stage = AT_COPY },
	{ "ip6_copy_metadata", .stage = AT_COPY },
	{ "kfree_skb", AT_DROP, .is_tracepoint = true },
	/* Most buffers pass two of these, so one hit that the kernel skips does not hand an identity on. */
	{ "consume_skb", AT_FREE, .is_tracepoint = true },
	{ "__kfree_skb", .stage = AT_FREE },
	{ "kfree_skb_partial", .stage = AT_FREE },
	{ "kfree_skbmem", .stage = AT_FREE },
	{ "napi_skb_cache_put", .stage = AT_FREE },
	{ "napi_skb_free_stolen_head", .stage = AT_FREE },
	{ "napi_reuse_skb", .stage = AT_FREE },
	{ "nft_immediate_eval", NFT_VERDICT },
	{ "nft_lookup_eval", NFT_VERDICT },
	{ "nft_reject_*_eval", NFT_VERDICT },
	{ "nft_target_eval_*", NFT_VERDICT },
	{ "nft_nat_eval", NFT_VERDICT },
	{ "nft_masq_eval", NFT_VERDICT },
	{ "nft_redir_eval", NFT_VERDICT },
	{ "nft_synproxy_eval", NFT_VERDICT },
	{ "tcp_conn_request", LISTENER },
	{ "tcp_v[46]_syn_recv_sock", LISTENER },
	{ 0 },
};

const struct stage_site *stage_site_named(const char *name, bool is_tracepoint)
{
	for (const struct stage_site *site = stage_sites; site->pattern; site++)
		if (!strncmp(site->pattern, name, 3) && site->is_tracepoint == is_tracepoint &&
		    glob_match(site->pattern, name))
			return site;
	return NULL;
}

enum packet_stage stage_of(const struct probe *probe)
{
	const struct stage_site *site = stage_site_named(probe->name, probe->kind == PROBE_TRACEPOINT);

	if (probe->kind == PROBE_BPF_FUNCTION)
		return AT_PROGRAM;
	return site ? site->stage : AT_OTHER_FUNCTION;
}
