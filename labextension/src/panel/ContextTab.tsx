import {
  collapseAllIcon,
  stopIcon,
  ToolbarButtonComponent,
  undoIcon,
} from '@jupyterlab/ui-components';
import React from 'react';
import { newAgentCell } from '../commands';
import type { Link } from '../link';
import type { Meter, State } from '../protocol';
import { Chart } from './Chart';
import { Outputs } from './Outputs';
import { count, Empty, MainButton, Section, type TabProps } from './parts';

export function ContextTab({ app, link }: TabProps) {
  const { meter, rounds, breaker } = link.state;
  return (
    <>
      <Controls link={link} />
      {!meter && <Unstarted link={link} />}
      {meter?.isOutside && (
        <Empty title={`${meter.model} took the last turn`}>
          It keeps its own context, which cannot be measured, compacted or erased from here.
        </Empty>
      )}
      {meter && !meter.isOutside && <Gauge meter={meter} breaker={breaker} />}
      {meter && !meter.isOutside && rounds && (
        <Section title="Size of each request">
          <Chart rounds={Object.values(rounds)} threshold={meter.threshold} />
        </Section>
      )}
      {link.phase === 'live' && <Outputs app={app} link={link} />}
    </>
  );
}

function Controls({ link }: { link: Link }) {
  const { meter, activity } = link.state;
  return (
    <div className="ctx-Controls">
      <ToolbarButtonComponent
        icon={collapseAllIcon}
        label="Compact"
        tooltip="Replace the older conversation with a summary. Nothing is deleted."
        enabled={Boolean(meter && !meter.isOutside)}
        onClick={() => link.act('Compact', 'compact', { undo: false })}
      />
      <ToolbarButtonComponent
        icon={undoIcon}
        label="Undo"
        tooltip="Undo the last clearing, snip or compaction"
        enabled={Boolean(meter?.canUndo)}
        onClick={() => link.act('Undo', 'compact', { undo: true })}
      />
      <ToolbarButtonComponent
        icon={stopIcon}
        label="Stop"
        tooltip="Interrupt the agent. The conversation is kept."
        enabled={Boolean(activity?.line)}
        onClick={() => link.kernel?.interrupt()}
      />
    </div>
  );
}

function Unstarted({ link }: { link: Link }) {
  const action = <MainButton label="New agent cell" onClick={() => newAgentCell(link)} />;
  if (link.state.spent) {
    return (
      <Empty title="Only background work so far" action={action}>
        It has cost {link.state.spent}. The Session tab lists the background agents.
      </Empty>
    );
  }
  return link.state.setup?.hasModel ? (
    <Empty title="Nothing has been sent" action={action}>
      Start a cell with <code>%%agent</code> to ask {link.state.setup.model} about your outputs.
    </Empty>
  ) : (
    <Empty title="No model is set" action={action}>
      Set <code>ANTHROPIC_API_KEY</code> or <code>OPENAI_API_KEY</code> before starting Jupyter.
      Otherwise your first prompt asks for a key, or offers a model that runs on this machine.
    </Empty>
  );
}

function Gauge({ meter, breaker }: { meter: Meter; breaker: State['breaker'] }) {
  const percent = (tokens: number) => `${(100 * tokens) / meter.budget}%`;
  const kinds = [...meter.kinds, { kind: 'free', tokens: Math.max(0, meter.budget - meter.size) }];
  const threshold = `compacts at ${count(meter.threshold)}`;
  return (
    <div className="ctx-Gauge">
      <p className="ctx-Gauge-size">
        <strong>{count(meter.size)}</strong> of {count(meter.budget)} tokens
      </p>
      <div className="ctx-Gauge-bar" role="img" aria-label={`The window by kind; ${threshold}`}>
        {meter.kinds.map(({ kind, tokens }) => (
          <span key={kind} data-kind={kind} title={kind} style={{ width: percent(tokens) }} />
        ))}
        <i style={{ left: percent(meter.threshold) }} />
      </div>
      <p className="ctx-Gauge-threshold">{threshold}</p>
      <dl className="ctx-Facts ctx-Legend">
        {kinds.map(({ kind, tokens }) => (
          <div key={kind}>
            <dt>
              <span data-kind={kind} />
              {kind}
            </dt>
            <dd>{count(tokens)}</dd>
          </div>
        ))}
      </dl>
      <dl className="ctx-Facts">
        <Fact name="Model" value={meter.model || 'none yet'} />
        <Fact name="Cost" value={meter.cost} />
        <Fact name="Read from cache" value={`${Math.round(meter.cacheShare * 100)}%`} />
      </dl>
      {breaker?.open && (
        <p className="ctx-mod-warning">
          Three summaries failed, so old steps are dropped from view instead. Compact tries again.
        </p>
      )}
    </div>
  );
}

function Fact({ name, value }: { name: string; value: string }) {
  return (
    <div>
      <dt>{name}</dt>
      <dd>{value}</dd>
    </div>
  );
}
