<?xml version="1.0"?>
<fdm_config name="b738" version="2.0" release="PRODUCTION">
  <fileheader>
    <author>The sild project</author>
    <description>
      Boeing 737-800, clean, for flight at altitude: no gear or flaps. Written from public figures.
      calibrate.py fits the drag, thrust and fuel parameters to Boeing's tables. MIT licence.
    </description>
  </fileheader>

  <!-- Positions are from the centre of gravity, x aft, y right and z up. Fuel and payload do not move it. -->
  <metrics>
    <wingarea unit="FT2">1341.2</wingarea>
    <wingspan unit="FT">117.5</wingspan>
    <chord unit="FT">13.0</chord>
    <location name="AERORP" unit="FT"> <x>0</x> <y>0</y> <z>0</z> </location>
    <location name="EYEPOINT" unit="FT"> <x>-55</x> <y>-1.5</y> <z>3</z> </location>
    <location name="VRP" unit="FT"> <x>0</x> <y>0</y> <z>0</z> </location>
  </metrics>

  <mass_balance>
    <ixx unit="SLUG*FT2">620000</ixx>
    <iyy unit="SLUG*FT2">2300000</iyy>
    <izz unit="SLUG*FT2">2850000</izz>
    <emptywt unit="LBS">91300</emptywt>
    <location name="CG" unit="FT"> <x>0</x> <y>0</y> <z>0</z> </location>
    <pointmass name="Payload">
      <weight unit="LBS">18700</weight>
      <location unit="FT"> <x>0</x> <y>0</y> <z>0</z> </location>
    </pointmass>
  </mass_balance>

  <!-- FlightGear refuses a model with nothing to touch the ground. Retracted, this costs no time. -->
  <ground_reactions>
    <contact type="BOGEY" name="skid">
      <location unit="FT"> <x>0</x> <y>0</y> <z>-10</z> </location>
      <spring_coeff unit="LBS/FT">100000</spring_coeff>
      <damping_coeff unit="LBS/FT/SEC">20000</damping_coeff>
      <retractable>1</retractable>
    </contact>
  </ground_reactions>

  <propulsion>
    <engine file="CFM56-7B26">
      <feed>0</feed> <feed>1</feed> <feed>2</feed>
      <thruster file="nozzle">
        <location unit="FT"> <x>-10</x> <y>-16</y> <z>-5</z> </location>
      </thruster>
    </engine>
    <engine file="CFM56-7B26">
      <feed>0</feed> <feed>1</feed> <feed>2</feed>
      <thruster file="nozzle">
        <location unit="FT"> <x>-10</x> <y>16</y> <z>-5</z> </location>
      </thruster>
    </engine>
    <tank type="FUEL"> <!-- left wing -->
      <location unit="FT"> <x>0</x> <y>-20</y> <z>0</z> </location>
      <capacity unit="LBS">8630</capacity> <contents unit="LBS">8630</contents> <priority>2</priority>
    </tank>
    <tank type="FUEL"> <!-- right wing -->
      <location unit="FT"> <x>0</x> <y>20</y> <z>0</z> </location>
      <capacity unit="LBS">8630</capacity> <contents unit="LBS">8630</contents> <priority>2</priority>
    </tank>
    <tank type="FUEL"> <!-- centre, used first -->
      <location unit="FT"> <x>0</x> <y>0</y> <z>0</z> </location>
      <capacity unit="LBS">28803</capacity> <contents unit="LBS">12740</contents> <priority>1</priority>
    </tank>
  </propulsion>

  <flight_control name="Controls and engines">
    <property value="16543">engines/rated-thrust-lbs</property> <!-- at Mach 0.8 and sea-level density -->
    <property value="0.88052">engines/thrust-density-power</property>
    <property value="0.017423">engines/idle-thrust-norm</property> <!-- of the maximum -->
    <property value="1108.8">engines/idle-flow-pph</property> <!-- at sea level -->
    <property value="0.63296">engines/idle-flow-power</property> <!-- of the pressure ratio -->
    <property value="684.17">engines/no-thrust-flow-pph</property> <!-- at sea level -->
    <property value="0.89621">engines/no-thrust-flow-power</property> <!-- of the pressure ratio -->
    <property value="0.31385">engines/tsfc-static</property> <!-- lb/h for each lb -->
    <property value="0.43955">engines/tsfc-per-mach</property> <!-- its rise with Mach -->

    <channel name="Surfaces">
      <actuator name="fcs/elevator-actuator">
        <input>fcs/elevator-cmd-norm</input>
        <lag>20</lag> <rate_limit>2</rate_limit>
        <clipto> <min>-1</min> <max>1</max> </clipto>
        <output>fcs/elevator-pos-norm</output>
      </actuator>
      <actuator name="fcs/aileron-actuator">
        <input>fcs/aileron-cmd-norm</input>
        <lag>20</lag> <rate_limit>2</rate_limit>
        <clipto> <min>-1</min> <max>1</max> </clipto>
        <output>fcs/left-aileron-pos-norm</output>
      </actuator>
      <actuator name="fcs/rudder-actuator">
        <input>fcs/rudder-cmd-norm</input>
        <lag>20</lag> <rate_limit>2</rate_limit>
        <clipto> <min>-1</min> <max>1</max> </clipto>
        <output>fcs/rudder-pos-norm</output>
      </actuator>
      <actuator name="fcs/speedbrake-actuator">
        <input>fcs/speedbrake-cmd-norm</input>
        <rate_limit>0.5</rate_limit>
        <clipto> <min>0</min> <max>1</max> </clipto>
        <output>fcs/speedbrake-pos-norm</output>
      </actuator>
    </channel>

    <channel name="All engines">
      <!-- Each engine's climb thrust: it falls with air density and, at low speed, with Mach. -->
      <fcs_function name="engines/max-thrust-lbs">
        <function>
          <product>
            <p>engines/rated-thrust-lbs</p>
            <pow>
              <quotient> <p>atmosphere/delta</p> <p>atmosphere/theta</p> </quotient>
              <p>engines/thrust-density-power</p>
            </pow>
            <sum>
              <v>1</v>
              <product>
                <v>0.75</v>
                <pow> <difference> <v>0.8</v> <p>velocities/mach</p> </difference> <v>2</v> </pow>
              </product>
            </sum>
          </product>
        </function>
      </fcs_function>
      <fcs_function name="engines/min-flow-pph">
        <function>
          <product>
            <p>engines/idle-flow-pph</p>
            <pow> <p>atmosphere/delta</p> <p>engines/idle-flow-power</p> </pow>
          </product>
        </function>
      </fcs_function>
      <fcs_function name="engines/base-flow-pph">
        <function>
          <product>
            <p>engines/no-thrust-flow-pph</p>
            <pow> <p>atmosphere/delta</p> <p>engines/no-thrust-flow-power</p> </pow>
          </product>
        </function>
      </fcs_function>
      <fcs_function name="engines/root-theta">
        <function>
          <sqrt> <p>atmosphere/theta</p> </sqrt>
        </function>
      </fcs_function>
      <!-- Each further pound of thrust, in lb/h at sea-level temperature. -->
      <fcs_function name="engines/tsfc">
        <function>
          <sum>
            <p>engines/tsfc-static</p>
            <product> <p>engines/tsfc-per-mach</p> <p>velocities/mach</p> </product>
          </sum>
        </function>
      </fcs_function>
      <!-- JSBSim lets fuel flow rise by 1,000 lb/h each second. Thrust that rose faster would be free. -->
      <fcs_function name="engines/spool-up-per-sec">
        <function>
          <min>
            <v>0.25</v>
            <quotient>
              <v>900</v>
              <product>
                <p>engines/max-thrust-lbs</p>
                <p>engines/root-theta</p>
                <sum> <p>engines/tsfc</p> <v>0.1</v> </sum>
              </product>
            </quotient>
          </min>
        </function>
      </fcs_function>
    </channel>

    <channel name="Engine 1">
      <actuator name="engines/engine[0]/spool-norm">
        <input>fcs/throttle-cmd-norm[0]</input>
        <lag>0.6</lag>
        <rate_limit sense="incr">engines/spool-up-per-sec</rate_limit>
        <rate_limit sense="decr">0.35</rate_limit>
        <clipto> <min>0</min> <max>1</max> </clipto>
        <output>fcs/throttle-pos-norm[0]</output>
      </actuator>
      <fcs_function name="engines/engine[0]/thrust-lbs">
        <function>
          <product>
            <p>engines/max-thrust-lbs</p>
            <sum>
              <p>engines/idle-thrust-norm</p>
              <product>
                <difference> <v>1</v> <p>engines/idle-thrust-norm</p> </difference>
                <p>fcs/throttle-pos-norm[0]</p>
              </product>
            </sum>
          </product>
        </function>
      </fcs_function>
      <!-- Never concave in thrust, so a moving throttle cannot beat a still one. -->
      <fcs_function name="engines/engine[0]/fuel-flow-pph">
        <function>
          <max>
            <p>engines/min-flow-pph</p>
            <product>
              <p>engines/root-theta</p>
              <sum>
                <p>engines/base-flow-pph</p>
                <product> <p>engines/tsfc</p> <p>engines/engine[0]/thrust-lbs</p> </product>
              </sum>
            </product>
          </max>
        </function>
      </fcs_function>
      <!-- FlightGear 2020's turbine has one fixed consumption law. This thrust makes it burn our flow,
           and the bleed factor then brings the delivered thrust to ours. -->
      <fcs_function name="engines/engine[0]/core-thrust-lbs">
        <function>
          <quotient>
            <p>engines/engine[0]/fuel-flow-pph</p>
            <product>
              <sqrt> <quotient> <p>atmosphere/T-R</p> <v>389.7</v> </quotient> </sqrt>
              <sum>
                <v>0.84</v>
                <pow>
                  <difference> <v>1</v> <p>fcs/throttle-pos-norm[0]</p> </difference>
                  <v>2</v>
                </pow>
              </sum>
            </product>
          </quotient>
        </function>
      </fcs_function>
      <fcs_function name="engines/engine[0]/bleed-norm">
        <function>
          <difference>
            <v>1</v>
            <quotient>
              <p>engines/engine[0]/thrust-lbs</p>
              <p>engines/engine[0]/core-thrust-lbs</p>
            </quotient>
          </difference>
        </function>
        <output>propulsion/engine[0]/bleed-factor</output>
      </fcs_function>
    </channel>
    <channel name="Engine 2">
      <actuator name="engines/engine[1]/spool-norm">
        <input>fcs/throttle-cmd-norm[1]</input>
        <lag>0.6</lag>
        <rate_limit sense="incr">engines/spool-up-per-sec</rate_limit>
        <rate_limit sense="decr">0.35</rate_limit>
        <clipto> <min>0</min> <max>1</max> </clipto>
        <output>fcs/throttle-pos-norm[1]</output>
      </actuator>
      <fcs_function name="engines/engine[1]/thrust-lbs">
        <function>
          <product>
            <p>engines/max-thrust-lbs</p>
            <sum>
              <p>engines/idle-thrust-norm</p>
              <product>
                <difference> <v>1</v> <p>engines/idle-thrust-norm</p> </difference>
                <p>fcs/throttle-pos-norm[1]</p>
              </product>
            </sum>
          </product>
        </function>
      </fcs_function>
      <fcs_function name="engines/engine[1]/fuel-flow-pph">
        <function>
          <max>
            <p>engines/min-flow-pph</p>
            <product>
              <p>engines/root-theta</p>
              <sum>
                <p>engines/base-flow-pph</p>
                <product> <p>engines/tsfc</p> <p>engines/engine[1]/thrust-lbs</p> </product>
              </sum>
            </product>
          </max>
        </function>
      </fcs_function>
      <fcs_function name="engines/engine[1]/core-thrust-lbs">
        <function>
          <quotient>
            <p>engines/engine[1]/fuel-flow-pph</p>
            <product>
              <sqrt> <quotient> <p>atmosphere/T-R</p> <v>389.7</v> </quotient> </sqrt>
              <sum>
                <v>0.84</v>
                <pow>
                  <difference> <v>1</v> <p>fcs/throttle-pos-norm[1]</p> </difference>
                  <v>2</v>
                </pow>
              </sum>
            </product>
          </quotient>
        </function>
      </fcs_function>
      <fcs_function name="engines/engine[1]/bleed-norm">
        <function>
          <difference>
            <v>1</v>
            <quotient>
              <p>engines/engine[1]/thrust-lbs</p>
              <p>engines/engine[1]/core-thrust-lbs</p>
            </quotient>
          </difference>
        </function>
        <output>propulsion/engine[1]/bleed-factor</output>
      </fcs_function>
    </channel>
  </flight_control>

  <!-- Derivatives are per radian, and per full travel of a control. They are typical of the class. -->
  <aerodynamics>
    <property value="0.031529">aero/drag/zero-lift</property> <!-- friction and form -->
    <property value="0.12414">aero/drag/reynolds-power</property> <!-- 0.2 for a turbulent flat plate -->
    <property value="-0.043696">aero/drag/camber</property> <!-- times lift: least drag is at a positive lift -->
    <property value="0.082943">aero/drag/induced</property> <!-- times lift squared -->
    <property value="0.71631">aero/drag/critical-mach</property> <!-- at zero lift -->
    <property value="19.238">aero/drag/lift-wave</property> <!-- steepness of the rise -->
    <property value="1.0224">aero/drag/lift-wave-onset</property> <!-- its first Mach, at zero lift -->
    <property value="0.57361">aero/drag/lift-wave-per-lift</property> <!-- the fall of that Mach -->
    <property value="0.01">aero/drag/speedbrake</property> <!-- an estimate: it steepens a descent by 40% -->

    <!-- Wing and tail together. The slope grows with Mach (Prandtl-Glauert, eased for sweep). -->
    <function name="aero/lift-coefficient">
      <sum>
        <quotient>
          <table>
            <independentVar>aero/alpha-rad</independentVar>
            <tableData>
              -1.57  0.000
              -0.60 -0.700
              -0.24 -0.960
               0.23  1.296
               0.27  1.330
               0.36  1.000
               0.80  0.900
               1.57  0.000
            </tableData>
          </table>
          <sqrt>
            <difference>
              <v>1</v>
              <product>
                <v>0.7</v>
                <pow> <min> <p>velocities/mach</p> <v>0.9</v> </min> <v>2</v> </pow>
              </product>
            </difference>
          </sqrt>
        </quotient>
        <product> <v>0.1</v> <p>fcs/elevator-pos-norm</p> </product>
        <product> <v>0.08</v> <p>fcs/pitch-trim-cmd-norm</p> </product>
      </sum>
    </function>
    <!-- Reynolds number over its value near FL350 and Mach 0.78. -->
    <function name="aero/reynolds-ratio">
      <max>
        <v>0.01</v>
        <quotient>
          <product> <p>atmosphere/delta</p> <p>velocities/mach</p> </product>
          <product> <v>0.26</v> <pow> <p>atmosphere/theta</p> <v>1.26</v> </pow> </product>
        </quotient>
      </max>
    </function>
    <!-- In order: friction; camber; induced drag; the wave drag of thickness, by Lock's fourth-power law;
         the wave drag of lift, which starts earlier the higher the lift; sideslip; speedbrake; the stall. -->
    <function name="aero/drag-coefficient">
      <sum>
        <quotient>
          <p>aero/drag/zero-lift</p>
          <pow> <p>aero/reynolds-ratio</p> <p>aero/drag/reynolds-power</p> </pow>
        </quotient>
        <product> <p>aero/drag/camber</p> <p>aero/lift-coefficient</p> </product>
        <product>
          <p>aero/drag/induced</p>
          <p>aero/lift-coefficient</p>
          <p>aero/lift-coefficient</p>
        </product>
        <product>
          <v>20</v>
          <pow>
            <max>
              <v>0</v>
              <difference> <p>velocities/mach</p> <p>aero/drag/critical-mach</p> </difference>
            </max>
            <v>4</v>
          </pow>
        </product>
        <product>
          <p>aero/drag/lift-wave</p>
          <pow>
            <max>
              <v>0</v>
              <difference>
                <sum>
                  <p>velocities/mach</p>
                  <product>
                    <p>aero/drag/lift-wave-per-lift</p>
                    <p>aero/lift-coefficient</p>
                  </product>
                </sum>
                <p>aero/drag/lift-wave-onset</p>
              </difference>
            </max>
            <v>4</v>
          </pow>
        </product>
        <product> <v>0.6</v> <p>aero/beta-rad</p> <p>aero/beta-rad</p> </product>
        <product> <p>aero/drag/speedbrake</p> <p>fcs/speedbrake-pos-norm</p> </product>
        <product>
          <v>2</v>
          <max>
            <v>0</v>
            <difference> <abs> <p>aero/alpha-rad</p> </abs> <v>0.22</v> </difference>
          </max>
        </product>
      </sum>
    </function>
    <axis name="LIFT">
      <function name="aero/force/lift">
        <product> <p>aero/qbar-area</p> <p>aero/lift-coefficient</p> </product>
      </function>
    </axis>
    <axis name="DRAG">
      <function name="aero/force/drag">
        <product> <p>aero/qbar-area</p> <p>aero/drag-coefficient</p> </product>
      </function>
    </axis>
    <axis name="SIDE">
      <function name="aero/force/side">
        <product>
          <p>aero/qbar-area</p>
          <sum>
            <product> <v>-0.9</v> <p>aero/beta-rad</p> </product>
            <product> <v>0.045</v> <p>fcs/rudder-pos-norm</p> </product>
          </sum>
        </product>
      </function>
    </axis>
    <axis name="ROLL">
      <function name="aero/moment/roll">
        <product>
          <p>aero/qbar-area</p>
          <p>metrics/bw-ft</p>
          <sum>
            <product> <v>-0.15</v> <p>aero/beta-rad</p> </product>
            <product>
              <p>aero/bi2vel</p>
              <sum>
                <product> <v>-0.48</v> <p>velocities/p-aero-rad_sec</p> </product>
                <product> <v>0.14</v> <p>velocities/r-aero-rad_sec</p> </product>
              </sum>
            </product>
            <product> <v>0.018</v> <p>fcs/left-aileron-pos-norm</p> </product>
            <product> <v>0.003</v> <p>fcs/rudder-pos-norm</p> </product>
          </sum>
        </product>
      </function>
    </axis>
    <axis name="PITCH">
      <function name="aero/moment/pitch">
        <product>
          <p>aero/qbar-area</p>
          <p>metrics/cbarw-ft</p>
          <sum>
            <v>0.055</v>
            <product> <v>-1.3</v> <p>aero/alpha-rad</p> </product>
            <product>
              <p>aero/ci2vel</p>
              <sum>
                <product> <v>-28</v> <p>velocities/q-aero-rad_sec</p> </product>
                <product> <v>-7</v> <p>aero/alphadot-rad_sec</p> </product>
              </sum>
            </product>
            <product> <v>-0.42</v> <p>fcs/elevator-pos-norm</p> </product>
            <product> <v>-0.3</v> <p>fcs/pitch-trim-cmd-norm</p> </product>
          </sum>
        </product>
      </function>
    </axis>
    <axis name="YAW">
      <function name="aero/moment/yaw">
        <product>
          <p>aero/qbar-area</p>
          <p>metrics/bw-ft</p>
          <sum>
            <product> <v>0.17</v> <p>aero/beta-rad</p> </product>
            <product>
              <p>aero/bi2vel</p>
              <sum>
                <product> <v>-0.03</v> <p>velocities/p-aero-rad_sec</p> </product>
                <product> <v>-0.26</v> <p>velocities/r-aero-rad_sec</p> </product>
              </sum>
            </product>
            <product> <v>-0.022</v> <p>fcs/rudder-pos-norm</p> </product>
          </sum>
        </product>
      </function>
    </axis>
  </aerodynamics>
</fdm_config>
