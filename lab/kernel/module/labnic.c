// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Gives a virtio NIC under Soft-RoCE the control surface of a RoCE adapter: both RoCE versions, DCB and
 * pause settings. The settings are stored and reported; they do not shape traffic.
 *
 * Load it after rdma_rxe and before the RDMA device is made. It cannot be unloaded.
 */
#include <linux/ethtool.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/netdevice.h>
#include <linux/rtnetlink.h>
#include <net/dcbnl.h>
#include <rdma/ib_verbs.h>

static char *netdev = "eth1";
module_param(netdev, charp, 0444);
MODULE_PARM_DESC(netdev, "The interface that gains DCB and pause settings");

static char *refuse = "";
module_param(refuse, charp, 0644);
MODULE_PARM_DESC(refuse, "Writes that fail with EINVAL: all, or any of pfc,ets,buffer,app,dcbx,pause");

static char *ignore = "";
module_param(ignore, charp, 0644);
MODULE_PARM_DESC(ignore, "Writes that report success and do nothing; same words as refuse");

static unsigned int writes;
module_param(writes, uint, 0644);
MODULE_PARM_DESC(writes, "How many writes were attempted");

/* The kernel holds the RTNL lock around every handler below. */
static struct ieee_pfc pfc = { .pfc_cap = 8 };
static struct ieee_ets ets = { .ets_cap = 8, .prio_tc = { 0, 1, 2, 3, 4, 5, 6, 7 } };
static struct dcbnl_buffer buffer = { .buffer_size = { 262144 }, .total_size = 1048576 };
static u8 dcbx = DCB_CAP_DCBX_HOST | DCB_CAP_DCBX_VER_IEEE;
static bool rx_pause = true, tx_pause = true;

static bool names(const char *list, const char *setting)
{
	return strstr(list, "all") || strstr(list, setting);
}

/* True if the write must not be stored; *result is then what to tell the caller. */
static bool intercepted(const char *setting, int *result)
{
	bool refused, ignored;

	writes++;
	kernel_param_lock(THIS_MODULE);
	refused = names(refuse, setting);
	ignored = names(ignore, setting);
	kernel_param_unlock(THIS_MODULE);
	*result = refused ? -EINVAL : 0;
	return refused || ignored;
}

static int get_pfc(struct net_device *dev, struct ieee_pfc *out)
{
	*out = pfc;
	return 0;
}

static int set_pfc(struct net_device *dev, struct ieee_pfc *wanted)
{
	int result;

	if (intercepted("pfc", &result))
		return result;
	pfc.pfc_en = wanted->pfc_en;
	pfc.mbc = wanted->mbc;
	pfc.delay = wanted->delay;
	return 0;
}

static int get_ets(struct net_device *dev, struct ieee_ets *out)
{
	*out = ets;
	return 0;
}

static int set_ets(struct net_device *dev, struct ieee_ets *wanted)
{
	int result, i, total = 0;
	bool shared = false;

	if (intercepted("ets", &result))
		return result;
	for (i = 0; i < IEEE_8021QAZ_MAX_TCS; i++) {
		if (wanted->prio_tc[i] >= ets.ets_cap)
			return -EINVAL;
		if (wanted->tc_tsa[i] == IEEE_8021QAZ_TSA_ETS) {
			shared = true;
			total += wanted->tc_tx_bw[i];
		}
	}
	if (shared && total != 100)
		return -EINVAL;
	wanted->ets_cap = ets.ets_cap;
	ets = *wanted;
	return 0;
}

static int get_buffer(struct net_device *dev, struct dcbnl_buffer *out)
{
	*out = buffer;
	return 0;
}

static int set_buffer(struct net_device *dev, struct dcbnl_buffer *wanted)
{
	u64 total = 0;
	int result, i;

	if (intercepted("buffer", &result))
		return result;
	for (i = 0; i < DCBX_MAX_BUFFERS; i++)
		total += wanted->buffer_size[i];
	if (total > buffer.total_size)
		return -EINVAL;
	wanted->total_size = buffer.total_size;
	buffer = *wanted;
	return 0;
}

static int add_app(struct net_device *dev, struct dcb_app *app)
{
	int result;

	return intercepted("app", &result) ? result : dcb_ieee_setapp(dev, app);
}

static int delete_app(struct net_device *dev, struct dcb_app *app)
{
	int result;

	return intercepted("app", &result) ? result : dcb_ieee_delapp(dev, app);
}

static u8 get_dcbx(struct net_device *dev)
{
	return dcbx;
}

static u8 set_dcbx(struct net_device *dev, u8 mode)
{
	int result;

	if (intercepted("dcbx", &result))
		return result != 0;
	dcbx = mode;
	return 0;
}

static void get_pause(struct net_device *dev, struct ethtool_pauseparam *out)
{
	out->rx_pause = rx_pause;
	out->tx_pause = tx_pause;
}

static int set_pause(struct net_device *dev, struct ethtool_pauseparam *wanted)
{
	int result;

	if (intercepted("pause", &result))
		return result;
	if (wanted->autoneg)
		return -EINVAL;
	rx_pause = wanted->rx_pause;
	tx_pause = wanted->tx_pause;
	return 0;
}

static const struct dcbnl_rtnl_ops dcb_ops = {
	.ieee_getpfc = get_pfc,
	.ieee_setpfc = set_pfc,
	.ieee_getets = get_ets,
	.ieee_setets = set_ets,
	.ieee_setapp = add_app,
	.ieee_delapp = delete_app,
	.dcbnl_getbuffer = get_buffer,
	.dcbnl_setbuffer = set_buffer,
	.getdcbx = get_dcbx,
	.setdcbx = set_dcbx,
};

static struct ethtool_ops ethtool_ops_with_pause;

static int remember_port(struct kretprobe_instance *call, struct pt_regs *regs)
{
	*(unsigned long *)call->data = regs_get_kernel_argument(regs, 2);
	return 0;
}

/* With this flag the RDMA core builds a v1 and a v2 GID per address, and RDMA-CM accepts either mode. */
static int offer_roce_v1(struct kretprobe_instance *call, struct pt_regs *regs)
{
	struct ib_port_immutable *port = *(struct ib_port_immutable **)call->data;

	if (regs_return_value(regs) == 0)
		port->core_cap_flags |= RDMA_CORE_PORT_IBA_ROCE;
	return 0;
}

static struct kretprobe port_probe = {
	.kp.symbol_name = "rxe_port_immutable",
	.entry_handler = remember_port,
	.handler = offer_roce_v1,
	.data_size = sizeof(unsigned long),
};

static int __init labnic_init(void)
{
	struct net_device *dev;
	int error = register_kretprobe(&port_probe);

	if (error)
		return error;
	rtnl_lock();
	dev = __dev_get_by_name(&init_net, netdev);
	if (dev) {
		ethtool_ops_with_pause = *dev->ethtool_ops;
		ethtool_ops_with_pause.get_pauseparam = get_pause;
		ethtool_ops_with_pause.set_pauseparam = set_pause;
		dev->ethtool_ops = &ethtool_ops_with_pause;
		dev->dcbnl_ops = &dcb_ops;
	}
	rtnl_unlock();
	if (dev)
		return 0;
	unregister_kretprobe(&port_probe);
	return -ENODEV;
}
module_init(labnic_init);

MODULE_DESCRIPTION("RoCE v1, DCB and pause settings for the rdmaops lab");
MODULE_LICENSE("GPL");
