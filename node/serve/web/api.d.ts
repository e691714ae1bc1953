// The parts of the node's JSON that the page reads. Only the type checker sees this file.

interface Bounds { lo: number; hi: number }

/** A percentile past the last edge has no hi, and nor has a rate while its window is not full. */
interface OpenBounds { lo: number; hi: number | null }

interface Distribution { key: string; values: Record<string, OpenBounds | null> }

interface Coverage {
  sites: number; expected: number; missing: string[]; warming: number;
  late_packets: number; dropped_packets: number; sampled: number; overlong: number; lag_s: number | null;
  dormant: number; contexts: { context: string; sites: number }[];
  unjudged?: number; unjudged_sites?: string[];
}

interface Answer {
  metric: string;
  zone: string;
  time: string;
  window_s: number;
  coverage: Coverage;
  confidence: number | null;
  wide_by: string[] | null;
  overlapping: string[] | null;
  within_tolerance: boolean;
  spec_hash: string;
  units: Record<string, string | null>;
  values: Record<string, Bounds | null>;
  rates: Record<string, (OpenBounds & { unit: string }) | null | undefined>;
  distributions?: Distribution[];
  top?: (Bounds & { key: string; rate?: OpenBounds })[];
  floor?: number | null;
  floor_rate?: number | null;
}

interface Extreme { name: string; key: string | null; time: string; range: Bounds | null; rate: OpenBounds | null }

interface Summary { lowest: Extreme[]; highest: Extreme[]; keys: Extreme[] }

interface Moment { answer: Answer; after_gap: boolean; other_spec: boolean; summary: Summary | null }

interface PastAnswers { since: string; points: Moment[]; unheard_sites: number }

interface RosterSite { site: string; state: string }

interface Sign {
  name: string; unit: string; value: number | null; baseline: number | null; multiple: number | null;
  samples: number; suffering: number | null; clients: number | null; raised: boolean;
}

interface Congestion {
  state: string; signs: Sign[]; suffering: number | null; clients: number | null; advice: string[]; port: string;
  areas: { by: string; count: number; merged: boolean } | null;
}

interface Verdict {
  site: string; area: string | null; time: string; window_s: number; congestion: Congestion;
  sufferers: { client: string; sign: string; value: number; unit: string }[];
  fillers: { client: string; share: number }[];
}

interface Reasons { verdicts: Verdict[]; withheld: boolean }

interface Contributor { name: string; rate?: OpenBounds | null; unit?: string | null; share?: number | null }

interface Incident {
  id: string; kind: string; zone: string; target: string | null; vector: string | null;
  began: string; raised: string; ended: string | null; end_unseen: boolean; beginning_unseen: boolean;
  summary: string; explanation: string | null; where: string | null; link: string;
  peak: { name: string; range: OpenBounds | null; unit: string; time: string }[];
  signs: Sign[]; sites: Contributor[]; sources: Contributor[]; suffering: string[]; withheld: boolean;
}

interface Incidents { since: string; incidents: Incident[]; left_out: number; unheard_sites: number }

interface Status {
  site: string;
  listen: string;
  metrics: string[];
  gossip_bytes_sent: number;
  total: { bytes_sent: number } | null;
  congestion: Congestion | null;
  input: {
    source: string | null; state: string; problem: string | null; flows_begun: number;
    exports: { total: { records: number } | null } | null;
  } | null;
}

interface Grant { absolute: number; share: number; relative: number; coarse: number; focus: number }

interface Vertex {
  vertex: string;
  level: number;
  host: string | null;
  expected: number;
  sites: number | null;
  grant: Grant | null;
  cost: number | null;
  exact: boolean | null;
  late: boolean | null;
}

interface InstalledRules { file: { name: string }; problem: string | null }

interface DerivedEvent { type: string; time: number; [field: string]: string | number | boolean | null }

interface EventTick {
  rules: string;
  time: string;
  coverage: Coverage;
  events: DerivedEvent[];
  left_out: number;
  gap: { after: string; through: string | null; cause: string } | null;
  recent: boolean;
}

interface Vocabulary { values: string[]; fields: string[]; file_fields: string[] }

interface MetricQuestion { of_traffic: boolean; values: string[]; where: string; filter: string; key_file: string }

interface Progress { round: number; done: number }

interface SiteGap { site: string; since: string; until: string; cause: string }

interface FlowStep { since: string; until: string; sites: number; partial: number }

interface Figure extends OpenBounds { rate?: OpenBounds }

interface FlowSeries { series: (Figure | null)[]; peak: OpenBounds | null; p95: OpenBounds | null }

interface FlowRow extends FlowSeries {
  keys: string[]; where: string; lo: number | null; hi: number | null; rate?: OpenBounds; count?: OpenBounds;
}

interface Cause {
  where: string; site: string | null; share: number;
  during: { rate: OpenBounds | null } | null; before: { rate: OpenBounds | null } | null;
}

interface Explanation {
  rate_unit: string; compared: boolean; uncompared: string[]; causes: Cause[];
  during: { since: string; until: string }; before: { since: string; until: string };
}

/** The page always asks with a step. */
interface FlowAnswer extends FlowSeries {
  value: string;
  by: string[];
  where: string;
  zone: string;
  since: string;
  until: string;
  coverage: { sites: number; expected: number; missing: string[]; share: number; gaps: SiteGap[]; lag_s: number };
  confidence: number | null;
  wide_by: string[];
  overlapping: string[];
  units: Record<string, string>;
  rates: Answer["rates"] | null;
  values: Record<string, OpenBounds | null>;
  top: FlowRow[];
  ranked_by: string;
  floor: number | null;
  step_s: number;
  steps: FlowStep[];
}
