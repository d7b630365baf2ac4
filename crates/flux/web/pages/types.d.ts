// What the API answers, and the shapes that the modules share.

type Child = Node | string | number | false | null | undefined | Child[];
type Tone = 'bad' | 'busy' | 'paused' | 'idle' | 'good';

/** An object, by name. */
interface Ref {
  kind: string;
  namespace: string;
  name: string;
}

interface Row extends Ref {
  status: string;
  message: string;
  lastReconciled: string | null;
}

interface FluxEvent {
  lastTimestamp: string;
  type: string;
  message: string;
  involvedObject: string;
  namespace: string;
}

/** How many there are in each state. */
type Counts = Record<string, number>;

/** A list, with the counts of all its states before any cut, and what the user may not list. */
interface Listed<T> {
  items: T[];
  counts: Counts;
  forbidden: string[];
}

interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
}

interface Reconciler {
  apiVersion: string;
  kind: string;
  stats: { running: number; failing: number; suspended: number; totalSize?: string };
}

interface Usage {
  pod: string;
  cpu: number;
  memory: number;
  cpuLimits: number;
  memoryLimits: number;
}

/** In cores and bytes. */
interface Sample {
  t: string;
  cpu: number;
  memory: number;
}

interface UserInfo {
  username: string;
  impersonation?: { username?: string; groups?: string[] };
  provider?: Record<string, unknown>;
  sessionStart?: string;
}

interface FluxReport {
  metadata: { namespace: string };
  spec: {
    distribution: { status: string; entitlement: string; version?: string; managedBy?: string };
    cluster?: { serverVersion: string; platform: string; nodes?: number };
    operator?: { version: string; platform: string };
    components?: { name: string; ready: boolean; status: string; image: string }[];
    reconcilers?: Reconciler[];
    sync?: { id: string; ready: boolean; status: string; path?: string; source?: string };
    metrics?: Usage[];
    counts: Record<string, Counts>;
    namespaces: string[];
    userInfo: UserInfo;
  };
  status: { conditions: Condition[] };
}

interface InventoryEntry extends Ref {
  apiVersion: string;
  remote?: boolean;
}

interface Source extends Ref {
  url: string;
  originURL: string;
  originRevision: string;
  status: string;
  message: string;
}

/** The fields that a kind has beyond these are read with `at` and `text`. */
interface Resource {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace: string;
    deletionTimestamp?: string;
    finalizers?: string[];
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
  spec?: Record<string, unknown>;
  status: {
    conditions?: Condition[];
    reconcilerRef: { status: string; message: string; lastReconciled: string; managedBy: string };
    userActions: string[];
    inventory?: InventoryEntry[];
    inventoryError?: string;
    helmValues?: object;
    helmValuesError?: string;
    sourceRef?: Source;
    inputProviderRefs?: { name: string; namespace: string; type: string }[];
  };
}

interface Pod {
  name: string;
  status: string;
  statusMessage: string;
  createdAt: string;
  createdBy?: string;
  metrics: Sample[];
}

interface Workload extends Ref {
  status: string;
  statusMessage: string;
  createdAt?: string;
  restartedAt?: string;
  containerImages?: string[];
  pods?: Pod[];
  forbidden?: string[];
  userActions?: string[];
  rolledOutAt?: string | null;
  reconciler?: Resource | null;
  /** The usage of one that was read alone. */
  metrics?: Sample[];
  /** The usage of one that was read among many. */
  samples?: Sample[];
}

/** A workload, with the state of what has applied it. */
interface AppliedWorkload extends Ref {
  reconcilerKind: string;
  reconcilerName: string;
  reconcilerStatus: string;
  lastReconciled: string | null;
}

/** An object of an inventory, or why it cannot be read. */
interface Inspected extends InventoryEntry {
  status?: string;
  statusMessage?: string;
  object?: object;
  error?: string;
}

/** The state of objects near the one shown, by their `keyOf`. */
type States = Map<string, { status: string; message: string }>;

/** One page. `refresh` is called when it opens, and again from time to time. */
interface View {
  title: string;
  element: HTMLElement;
  refresh?(report: FluxReport, signal: AbortSignal): Promise<void>;
}

/** How far a page was scrolled, and the link that had the keyboard. */
interface Place {
  top: number;
  link?: string | null;
}
